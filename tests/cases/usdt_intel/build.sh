#!/bin/sh
set -eu
gcc -g -O0 -masm=intel main.c -o prog
