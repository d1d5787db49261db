#!/bin/sh
set -eu
clang-16 -g -O2 -flto -fuse-ld=gold -fvisibility=hidden -fsanitize=cfi main.c -o prog
nm prog | grep -q 'weigh\.cfi' || { echo "compiler made no weigh.cfi" >&2; exit 1; }
