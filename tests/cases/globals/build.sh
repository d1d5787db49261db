#!/bin/sh
set -eu
gcc -g -O2 -pie -fPIE main.c -o pie
gcc -g -O2 -no-pie -fno-PIE main.c -o nopie
gcc -g -O2 -pie -fPIE -fuse-ld=lld main.c -o lld_pie
