#!/bin/sh
set -eu
mkdir -p "with space" "with:colon" "with#hash"
gcc -g -O2 main.c -o prog
for d in "with space" "with:colon" "with#hash"; do cp prog "$d/prog"; done
cp prog "prog-1.2+x"
