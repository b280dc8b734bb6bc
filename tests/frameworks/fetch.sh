#!/usr/bin/env bash
# Installs the Pythons of pythons.txt in the build cache, once, and prints their parent folder.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tools/env.sh
source "$here/../../tools/env.sh"
root=$CUJIT_BUILD_CACHE/frameworks-$(sha256sum <"$here/pythons.txt" | cut -c1-12)

# usage: packages FOLDER INSTALLER
packages() { sed -n "s/^$1 $2 //p" "$here/pythons.txt" | tr ' ' '\n'; }

exec 9>"$root.lock"
flock 9
for folder in $(awk '!/^#/ {print $1}' "$here/pythons.txt" | uniq); do
  [[ -e $root/$folder/complete ]] && continue
  rm -rf "${root:?}/$folder"
  mapfile -t conda < <(packages "$folder" conda)
  mapfile -t pip < <(packages "$folder" pip)
  conda_create "$root/$folder" --no-deps "${conda[@]}"
  "$root/$folder/bin/python" -I -m pip install --quiet --no-deps --no-cache-dir --no-compile \
    --only-binary=:all: --root-user-action=ignore "${pip[@]}" >&2
  # Tests cannot write bytecode here. The packages' own tests are half of it, and a few files are
  # for another Python.
  "$root/$folder/bin/python" -I -W ignore -m compileall -qq -x '/(tests|testing/_internal)/' \
    "$root/$folder/lib/python$folder/site-packages" || true
  touch "$root/$folder/complete"
done
echo "$root"
