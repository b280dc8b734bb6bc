#!/usr/bin/env bash
# ./bazelw run //deploy:wheel -- FOLDER
# Writes one wheel with the Python package and the install, less what a C++ project builds against.
set -euo pipefail

if (($# != 4)) || [[ $4 == -* ]]; then
  echo "usage: ./bazelw run //deploy:wheel -- FOLDER" >&2
  exit 2
fi
env=$1 triple=$2 python=$3 folder=$4
[[ $folder == /* ]] || folder=${BUILD_WORKING_DIRECTORY:-$PWD}/$folder

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
deploy/install.sh "$env" "$triple" "$stage/install" >/dev/null
rm -r "$stage"/install/{include,lib/{cmake,pkgconfig,cujit/libcujit{,_client}.so}}
"$env/bin/python" deploy/manylinux.py "$env/bin/patchelf" "$env/bin/$triple-nm" "$stage/install"
deploy/python_wheel.sh "$python" "$folder" "$stage/install"
