#!/bin/sh
set -eu
gcc -g -O2 main.c -o prog
