#!/usr/bin/env bash
# Fuzzes the parser and the planner under ASan and UBSan. It needs clang and its runtime (clang, libclang-rt-dev).
# usage: tests/fuzz/run.sh FOLDER [SECONDS]    FOLDER keeps the build, the corpus and any findings between runs
set -euo pipefail
folder=$(realpath -m "${1:?usage: tests/fuzz/run.sh FOLDER [SECONDS]}")
cd "$(dirname "$0")/../.."

# Clang, unlike GCC, reports adding 0 to a null pointer, as every walk over an empty buffer does.
flags='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -fno-sanitize=pointer-overflow'
[[ -f $folder/build/build.ninja ]] ||
    CC=clang CFLAGS=$flags meson setup "$folder/build" \
        -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false >/dev/null
ninja -C "$folder/build" --quiet tests/fuzz/plan_fuzzer

if [[ ! -d $folder/corpus ]]; then
    mkdir "$folder/corpus"
    split -l 1 tests/fuzz/seeds.txt "$folder/corpus/seed-"
fi
# The dictionary is every function's name, from the reference.
grep -oP '^\| `\K[\w!]+\(' docs/functions.md | sed 's/.*/"&"/' >"$folder/names.dict"
exec "$folder/build/tests/fuzz/plan_fuzzer" "$folder/corpus" -dict="$folder/names.dict" -max_len=400 -timeout=10 \
    -max_total_time="${2:-600}" -artifact_prefix="$folder/"
