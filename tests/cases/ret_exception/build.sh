#!/bin/sh
set -eu
g++ -g -O2 main.cpp -o cxx
rustc -g -C opt-level=1 main.rs -o rust
