#!/bin/sh
set -eu
g++ -g -O1 main.cpp -o prog-gnu
clang++-16 -g -O1 main.cpp -o prog-llvm
