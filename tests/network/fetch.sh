#!/usr/bin/env bash
# Installs Prometheus's Python client in the build cache, once, and prints its folder.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tools/env.sh
source "$here/../../tools/env.sh"
version=0.26.0
folder=$CUJIT_BUILD_CACHE/prometheus-client-$version

exec 9>"$folder.lock"
flock 9
if [[ ! -e $folder/complete ]]; then
  rm -rf "$folder"
  "$CUJIT_BUILD_ENV/bin/python" -m pip install --quiet --no-deps --no-cache-dir --only-binary=:all: \
    --root-user-action=ignore --target "$folder" "prometheus-client==$version" >&2
  touch "$folder/complete"
fi
echo "$folder"
