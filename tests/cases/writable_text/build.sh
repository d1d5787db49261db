#!/bin/sh
set -eu
gcc -g -O2 main.c -Wl,--no-warn-rwx-segments -o prog
