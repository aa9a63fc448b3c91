#!/usr/bin/env bash
# debs.sh BUILD: leaves the Debian packages eddy, libeddy1 and libeddy-dev in that build folder.
set -euo pipefail
umask 022
source_root=$(realpath "$(dirname "$0")/..")
build=$(realpath "$1")
version=$("$build/eddy" --version | grep -oE '[0-9]+(\.[0-9]+)+')
architecture=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The installed tree is relocatable, so the build's own prefix does not matter.
meson install -C "$build" --no-rebuild --quiet --strip --destdir "$work/staged"
mkdir -p eddy debian
touch debian/control
mv "$(dirname "$(find staged -type d -name bin)")" eddy/usr
gzip -9n eddy/usr/share/man/man1/eddy.1
mv eddy/usr/share/zsh/{site-functions,vendor-completions}

# take PACKAGE FIND-TEST...: moves what matches from the program's package to that one.
take() {
    (cd eddy && find usr ! -type d \( "${@:2}" \)) | while read -r file; do
        mkdir -p "$1/$(dirname "$file")"
        mv "eddy/$file" "$1/$file"
    done
}
take libeddy1 -name 'libeddy.so.*'
take libeddy-dev -path 'usr/include/*' -o -name 'libeddy.*' -o -name '*.pc' -o -name '*.cmake'
find eddy -type d -empty -delete
mkdir -p eddy/usr/share/doc/eddy libeddy1/DEBIAN
cp -r "$source_root"/{README.md,docs} eddy/usr/share/doc/eddy
echo 'activate-noawait ldconfig' >libeddy1/DEBIAN/triggers
echo "libeddy 1 libeddy1 (>= $version)" >libeddy1/DEBIAN/shlibs

needs() {
    dpkg-shlibdeps -O "$@" 2>/dev/null | sed 's/^shlibs:Depends=//'
}

# pack PACKAGE SECTION SUMMARY FIELD...
pack() {
    mkdir -p "$1/DEBIAN" "$1/usr/share/doc/$1"
    cp "$source_root/LICENSE" "$1/usr/share/doc/$1/copyright"
    printf '%s\n' "Package: $1" "Source: eddy" "Version: $version" "Architecture: $architecture" "Section: $2" \
        "Priority: optional" "Maintainer: Eddy maintainers" "Installed-Size: $(du -sk "$1" | cut -f1)" "${@:4}" \
        "Description: $3" " Eddy is a shared-memory streaming system for trading processes on one machine." >"$1/DEBIAN/control"
    dpkg-deb --root-owner-group -Zgzip --build "$1" "$build" >/dev/null
    echo "$build/$1_${version}_$architecture.deb"
}
pack eddy misc "the eddy program: agent, script runner and tools" "Depends: $(needs eddy/usr/bin/eddy), libmicrohttpd12" \
    "Recommends: gcc, libc6-dev, libssl3" "Suggests: librdkafka1, libmosquitto1, libnats3.4, libzmq5"
pack libeddy1 libs "library for publishers and subscribers" "Depends: $(needs "$(find libeddy1 -type f -name '*.so.*')")"
pack libeddy-dev libdevel "headers and build files of libeddy" "Depends: libeddy1 (= $version), liblz4-dev, libxxhash-dev"
