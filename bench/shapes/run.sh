#!/usr/bin/env bash
exec "$1/bench/shapes/shapes"
