#!/bin/sh
set -eu
gcc -g -O2 -fipa-cp-clone -freorder-blocks-and-partition main.c -o prog
for s in 'scale\.constprop' 'pick\.isra' 'drain\.part' 'audit\.cold'; do
    nm prog | grep -q " $s" || { echo "compiler made no $s" >&2; exit 1; }
done
