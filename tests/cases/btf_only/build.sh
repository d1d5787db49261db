#!/bin/sh
set -eu
gcc -g -O2 main.c -o with_dwarf
cp with_dwarf prog
pahole -J --btf_gen_floats prog
objcopy --strip-debug prog
readelf -S prog | grep -q '\.BTF'
test "$(readelf -S prog | grep -c debug_info)" = 0
