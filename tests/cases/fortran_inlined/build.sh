#!/bin/sh
set -eu
gfortran -g -O2 flux.f90 main.f90 -o prog
