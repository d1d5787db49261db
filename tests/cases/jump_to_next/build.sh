#!/bin/sh
set -eu
clang-16 -g -O0 main.c -o prog
