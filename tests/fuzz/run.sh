#!/usr/bin/env bash
# Runs tests/fuzz/TARGET_fuzzer.c under ASan and UBSan. It needs clang and its runtime (clang, libclang-rt-dev).
# FOLDER keeps the build, and each target's corpus and findings, between runs.
set -euo pipefail
usage='usage: tests/fuzz/run.sh TARGET FOLDER [SECONDS [LIBFUZZER OPTION...]]'
target=${1:?$usage}
folder=$(realpath -m "${2:?$usage}")
cd "$(dirname "$0")/../.."

# Clang, unlike GCC, reports adding 0 to a null pointer, as every walk over an empty buffer does.
flags='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -fno-sanitize=pointer-overflow'
[[ -f $folder/build/build.ninja ]] ||
    CC=clang CFLAGS=$flags meson setup "$folder/build" \
        -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false >/dev/null
ninja -C "$folder/build" --quiet "tests/fuzz/${target}_fuzzer"

corpus=$folder/$target/corpus
mkdir -p "$corpus"
# Each line is a seed, with printf's escapes.
if [[ -f tests/fuzz/${target}_seeds.txt ]]; then
    seeds=0
    while IFS= read -r seed; do
        printf %b "$seed" >"$corpus/seed-$((++seeds))"
    done <"tests/fuzz/${target}_seeds.txt"
fi
options=(-max_len=400 -len_control=0 -timeout=10 -max_total_time="${3:-600}" -artifact_prefix="$folder/$target/")
if [[ $target == plan ]]; then
    # The dictionary is every function's name, from the reference.
    grep -oP '^\| `\K[\w!]+\(' docs/functions.md | sed 's/.*/"&"/' >"$folder/names.dict"
    options+=(-dict="$folder/names.dict")
fi
exec "$folder/build/tests/fuzz/${target}_fuzzer" "$corpus" "${options[@]}" "${@:4}"
