#!/bin/sh
set -eu
g++ -g -O2 main.cpp -o prog
