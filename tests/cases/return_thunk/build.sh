#!/bin/sh
set -eu
for how in thunk thunk-inline; do
    gcc -g -O2 -fcf-protection=none -mfunction-return=$how -mindirect-branch=$how main.c -o prog-$how
done
