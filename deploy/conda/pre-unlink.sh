#!/bin/sh
# conda runs this before it removes cujit. It removes what post-link.sh and Python have written.
set -eu

rm -rf "$PREFIX"/lib/python3*/site-packages/cujit.pth "$PREFIX/lib/cujit/python/cujit/__pycache__"
