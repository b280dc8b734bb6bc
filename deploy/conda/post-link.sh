#!/bin/sh
# conda runs this after it installs cujit. It shows the Python package to the environment's Python.
# A `noarch: python` package would need no script, but conda refuses one where there is no Python.
set -eu

for site in "$PREFIX"/lib/python3*/site-packages; do
  [ ! -d "$site" ] || echo ../../cujit/python >"$site/cujit.pth"
done
