#!/bin/sh
set -eu
gcc -g -O2 main.c -o gcc_O2
gcc -g -O0 main.c -o gcc_O0
