#!/bin/sh
set -eu
rustc --edition 2021 -g main.rs -o prog
