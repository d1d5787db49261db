#!/bin/sh
set -eu
clang-16 -O2 -fprofile-generate main.c -o trainer
LLVM_PROFILE_FILE=train.profraw ./trainer train >/dev/null
llvm-profdata-16 merge train.profraw -o train.profdata
clang-16 -g -O2 -fprofile-use=train.profdata -fsplit-machine-functions main.c -o prog
nm prog | grep -q 'decode.*\.cold' || { echo "compiler made no .cold piece" >&2; exit 1; }
