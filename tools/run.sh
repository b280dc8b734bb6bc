#!/usr/bin/env bash
# usage: run.sh TOOLKIT PROGRAM ARGS...
# Runs a program for `bazel run`: where the user stands, and with the pinned toolkit as CUDA_HOME
# unless the user has set another.
set -euo pipefail

export CUDA_HOME=${CUDA_HOME:-$1}
program=$(readlink -f "$2")
cd "${BUILD_WORKING_DIRECTORY:-.}"
exec "$program" "${@:3}"
