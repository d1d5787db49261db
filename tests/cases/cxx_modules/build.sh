#!/bin/sh
set -eu
g++ -std=c++20 -fmodules-ts -g -O0 -x c++ pantry.cppm cellar.cppm main.cpp -o prog
