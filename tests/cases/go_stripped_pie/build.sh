#!/bin/sh
set -eu
CGO_ENABLED=1 go build -buildmode=pie -ldflags='-s -w' -o prog main.go
