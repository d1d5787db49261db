#!/bin/sh
set -eu
gcc -g -O0 -gsplit-dwarf -c main.c -o main.o
gcc main.o -o prog
