#!/usr/bin/env bash
exec "$1/bench/route/routes"
