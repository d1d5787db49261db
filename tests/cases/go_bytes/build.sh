#!/bin/sh
set -eu
go build -o prog main.go
