#!/bin/sh
set -eu
rustc --edition 2021 -g main.rs -o prog
rustc --edition 2021 -g -C symbol-mangling-version=v0 main.rs -o v0
