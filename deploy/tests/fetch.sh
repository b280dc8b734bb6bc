#!/usr/bin/env bash
# Installs the packages of checkers.txt in the build cache, once, and prints their folder.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tools/env.sh
source "$here/../../tools/env.sh"
root=$CUJIT_BUILD_CACHE/checkers-$(sha256sum <"$here/checkers.txt" | cut -c1-12)

exec 9>"$root.lock"
flock 9
if [[ ! -e $root/complete ]]; then
  rm -rf "$root"
  mapfile -t conda < <(sed -n 's/^conda //p' "$here/checkers.txt")
  mapfile -t pip < <(sed -n 's/^pip //p' "$here/checkers.txt")
  conda_create "$root" --no-deps "${conda[@]}"
  "$CUJIT_BUILD_ENV/bin/python" -m pip install --quiet --no-deps --no-cache-dir \
    --only-binary=:all: --root-user-action=ignore --target "$root/python" "${pip[@]}" >&2
  touch "$root/complete"
fi
echo "$root"
