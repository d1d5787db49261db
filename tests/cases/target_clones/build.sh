#!/bin/sh
set -eu
clang-16 -g -O2 main.c -o prog
