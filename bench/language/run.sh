#!/usr/bin/env bash
# Times the evaluator, tables in memory and sorting. usage: run.sh BUILD
exec "$1/bench/language/bench_language"
