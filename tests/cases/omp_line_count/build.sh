#!/bin/sh
set -eu
clang++-16 -g -O0 -fopenmp main.cpp -o prog
