#!/bin/sh
set -eu
cc() { gcc -g -O2 -Wl,--build-id "$@"; }
split() { objcopy --only-keep-debug "$1" "$1.debug"; strip -s "$1"; objcopy --add-gnu-debuglink="$1.debug" "$1"; }
cc main.c -o stripped; strip -s stripped
cc -DSALT=1 main.c -o debuglink; split debuglink
# build-id only: dbgroot/ plays the part of /usr/lib/debug
cc -DSALT=2 main.c -o buildid
id=$(readelf -n buildid | sed -n 's/.*Build ID: //p'); d=dbgroot/.build-id/$(echo "$id" | cut -c1-2)
mkdir -p "$d"; objcopy --only-keep-debug buildid "$d/$(echo "$id" | cut -c3-).debug"; strip -s buildid
# dwz: the types move to a shared alt file
cc -DSALT=3 main.c -o dwz_a; cc -DSALT=4 main.c -o dwz_b
rm -f common.dwz; dwz -m common.dwz -M "$PWD/common.dwz" dwz_a dwz_b; split dwz_a; rm dwz_b
# MiniDebugInfo: an xz-compressed symbol table, no DWARF
cc -DSALT=5 main.c -o mini
objcopy --only-keep-debug mini mini.sym; objcopy -S --keep-symbol=ship --keep-symbol=main mini.sym
xz -f mini.sym; strip -s mini; objcopy --add-section .gnu_debugdata=mini.sym.xz mini; rm mini.sym.xz
cc -DSALT=6 -gsplit-dwarf -c main.c -o dwo.o; cc dwo.o -o dwo; rm dwo.o
cc -DSALT=7 -gz=zlib main.c -o zdebug
# stale: the debuglink name leads to the debug file of a different build
cc -DSALT=8 main.c -o stale; split stale
cc -DSALT=9 -DSHIFT main.c -o other; objcopy --only-keep-debug other stale.debug; rm other
