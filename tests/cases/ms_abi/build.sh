#!/bin/sh
set -eu
for level in 0 2; do clang-16 -g -O$level main.c -o prog$level; done
