#!/bin/sh
set -eu
g++ -std=c++20 -g -O2 main.cpp -o prog
