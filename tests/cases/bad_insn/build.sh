#!/bin/sh
set -eu
gcc -g -O2 -fcf-protection=none main.c -o prog
