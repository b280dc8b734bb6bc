#!/usr/bin/env bash
# ./bazelw run //deploy:package -- FOLDER
# Writes the install as a tarball and as a conda package, with their checksums.
set -euo pipefail

if (($# != 3)) || [[ $3 == -* ]]; then
  echo "usage: ./bazelw run //deploy:package -- FOLDER" >&2
  exit 2
fi
env=$1 triple=$2 folder=$3
[[ $folder == /* ]] || folder=${BUILD_WORKING_DIRECTORY:-$PWD}/$folder
mkdir -p "$folder"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
version=$(deploy/bin/cujit --version)
version=${version##* }
tarball=cujit-$version-linux-x86_64.tar.gz

deploy/install.sh "$env" "$triple" "$stage/cujit-$version" >/dev/null
tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner \
  --mode=u=rwX,go=rX --mtime="@${SOURCE_DATE_EPOCH:-$(date +%s)}" "cujit-$version" |
  gzip --no-name >"$folder/$tarball"
"$env/bin/python" deploy/conda_package.py "$env/bin/zstd" "$stage/cujit-$version" "$version" "$folder"

cd "$folder"
sha256sum "$tarball" "cujit-$version-0.conda" | tee SHA256SUMS
