#!/bin/sh
set -eu
g++ -g -O1 -gdwarf-5 -gsplit-dwarf -fdebug-types-section -c main.cpp -o main.o
g++ main.o -o prog
