#!/usr/bin/env bash
# Unpacks Debian's arm64 packages and their dependencies into FOLDER. Unlike multiarch, it changes nothing on the host.
# usage: tests/aarch64/sysroot.sh FOLDER PACKAGE...
set -euo pipefail
folder=$(realpath -m "${1:?usage: tests/aarch64/sysroot.sh FOLDER PACKAGE...}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial"

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$work" -o Dir::State::status=/dev/null -o "Dir::Cache=$work" -o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends "${@:2}"
mkdir -p "$folder"
for package in "$work"/archives/*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
# An absolute link would lead to the host's files.
find "$folder" -lname '/*' | while read -r link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
done
