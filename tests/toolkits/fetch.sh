#!/usr/bin/env bash
# Installs the toolkits of toolkits.txt in the build cache, once, and prints their parent folder.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tools/env.sh
source "$here/../../tools/env.sh"
root=$CUJIT_BUILD_CACHE/toolkits-$(sha256sum <"$here/toolkits.txt" | cut -c1-12)

# usage: install_toolkit FOLDER INSTALLER PACKAGE...
install_toolkit() {
  if [[ $2 == conda ]]; then
    conda_create "$1" --no-deps "${@:3}"
  else
    "$CUJIT_BUILD_ENV/bin/python" -m pip install --quiet --no-deps --no-compile --no-cache-dir \
      --only-binary=:all: --root-user-action=ignore --target "$1/lib/python3.11/site-packages" "${@:3}"
  fi
}

mkdir -p "$root"
exec 9>"$root/lock"
flock 9
declare -A packages
while read -r folder installer rest; do
  [[ $folder == \#* ]] || packages[$folder]="${packages[$folder]:-$installer} $rest"
done <"$here/toolkits.txt"
for folder in "${!packages[@]}"; do
  [[ -e $root/$folder/complete ]] && continue
  rm -rf "${root:?}/$folder"
  read -ra words <<<"${packages[$folder]}"
  install_toolkit "$root/$folder" "${words[@]}" >&2
  touch "$root/$folder/complete"
done
echo "$root"
