#!/bin/sh
set -eu
gcc -g -O2 -mavx2 -fcf-protection=none main.c -o prog
