#!/bin/sh
# shellcheck disable=SC2016  # the loader expands $ORIGIN
set -eu
gcc -g -O2 -shared -fPIC core.c -o libcore.so
gcc -g -O2 -shared -fPIC stub.c -Wl,--no-as-needed -L. -lcore -Wl,-rpath,'$ORIGIN' -o libthreads.so
gcc -g -O2 main.c -Wl,--no-as-needed -L. -lthreads -lcore -Wl,-rpath,'$ORIGIN' -o prog
