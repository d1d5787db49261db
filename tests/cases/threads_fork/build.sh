#!/bin/sh
set -eu
gcc -g -O2 -pthread main.c -o prog
