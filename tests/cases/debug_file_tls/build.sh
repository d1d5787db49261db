#!/bin/sh
set -eu
gcc -g -O1 -Wl,--build-id=none main.c -o prog
objcopy --only-keep-debug prog symbols
strip prog
