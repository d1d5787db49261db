#!/bin/sh
set -eu
gcc -g -O2 -shared -fPIC lib.c -o libblend.so
gcc -g -O2 main.c -L. -lblend -Wl,-rpath,\$ORIGIN -o prog
mkdir -p stripped; cp prog stripped/; strip -s libblend.so -o stripped/libblend.so
