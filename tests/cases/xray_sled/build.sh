#!/bin/sh
set -eu
clang++-16 -g -O1 -fxray-instrument main.cpp -o prog
