#!/bin/sh
set -eu
go build -o prog main.go
go build -ldflags='-s -w' -o stripped main.go
