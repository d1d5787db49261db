#!/bin/sh
set -eu
for level in 0 2; do gfortran -g -O$level solver.f90 main.f90 -o prog$level; done
