#!/bin/sh
set -eu
g++ -g -O2 main.cpp -o gcc_O2
g++ -g -O0 main.cpp -o gcc_O0
clang++-16 -g -fstandalone-debug -O2 main.cpp -o clang_O2
