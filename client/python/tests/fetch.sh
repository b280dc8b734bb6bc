#!/usr/bin/env bash
# Makes a virtual environment of requirements.txt in the build cache, once, and prints its Python.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tools/env.sh
source "$here/../../../tools/env.sh"
venv=$CUJIT_BUILD_CACHE/python-${CUJIT_BUILD_ENV##*-}-$(sha256sum <"$here/requirements.txt" | cut -c1-12)

exec 9>"$venv.lock"
flock 9
if [[ ! -e $venv/complete ]]; then
  "$CUJIT_BUILD_ENV/bin/python" -m venv --clear "$venv" >&2
  "$venv/bin/python" -I -m pip install --quiet --no-deps --no-cache-dir --only-binary=:all: \
    --requirement "$here/requirements.txt" >&2
  touch "$venv/complete"
fi
echo "$venv/bin/python"
