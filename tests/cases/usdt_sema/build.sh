#!/bin/sh
set -eu
gcc -g -O2 main.c -o pie
gcc -g -O2 -fuse-ld=lld main.c -o lld_pie
