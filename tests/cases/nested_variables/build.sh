#!/bin/sh
set -eu
gcc -g -O0 main.c -o prog
