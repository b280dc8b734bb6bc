#!/usr/bin/env bash
# Installs sccache, ccache and CUTLASS's headers in the build cache, once, and prints their folder.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tools/env.sh
source "$here/../../tools/env.sh"
root=$CUJIT_BUILD_CACHE/peers-$(sha256sum <"$0" | cut -c1-12)

if [[ ! -e $root/complete ]]; then
  rm -rf "$root"
  conda_create "$root" sccache=0.11.0 ccache=4.14
  "$CUJIT_BUILD_ENV/bin/python" -m pip install --quiet --no-deps --no-compile --no-cache-dir \
    --only-binary=:all: --root-user-action=ignore --target "$root/python" nvidia-cutlass==4.2.0.0 >&2
  ln -s python/cutlass_library/source/include "$root/cutlass"
  touch "$root/complete"
fi
echo "$root"
