#!/usr/bin/env bash
# usage: python_wheel.sh PYTHON FOLDER [INSTALL]
# Writes a wheel of the Python package, with the programs of INSTALL if that is given. Paths are absolute.
set -euo pipefail

python=$1 folder=$2 install=${3:-}

# A copy, since the build writes beside the sources.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -RL --no-preserve=mode --parents client/python/{.gitignore,README.md,hatch_build.py,pyproject.toml,src} \
  proto/cujit/v1/*.proto "$stage"
cd "$stage/client/python"
CUJIT_BUNDLED_INSTALL=$install "$python" -I -m hatchling build --target wheel --directory "$folder"
