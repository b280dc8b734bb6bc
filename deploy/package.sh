#!/usr/bin/env bash
# ./bazelw run //deploy:package -- FOLDER
# Writes the install and the Python package as a tarball, a conda package and a wheel, with their checksums.
set -euo pipefail

if (($# != 4)) || [[ $4 == -* ]]; then
  echo "usage: ./bazelw run //deploy:package -- FOLDER" >&2
  exit 2
fi
env=$1 triple=$2 python=$3 folder=$4
[[ $folder == /* ]] || folder=${BUILD_WORKING_DIRECTORY:-$PWD}/$folder
mkdir -p "$folder"

stage=$(mktemp -d)
trap 'wait; rm -rf "$stage"' EXIT
version=$(deploy/bin/cujit --version)
version=${version##* }
tarball=cujit-$version-linux-x86_64.tar.gz
tree=$stage/cujit-$version

deploy/wheel.sh "$env" "$triple" "$python" "$folder" >/dev/null &
wheel_job=$!

deploy/install.sh "$env" "$triple" "$tree" >/dev/null
deploy/python_wheel.sh "$python" "$stage" >/dev/null
(umask 022 && "$env/bin/python" -m zipfile --extract "$stage"/*.whl "$tree/lib/cujit/python")
tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner \
  --mode=u=rwX,go=rX --mtime="@${SOURCE_DATE_EPOCH:-$(date +%s)}" --file "$tree.tar" "cujit-$version"
"$env/bin/libdeflate-gzip" -c "$tree.tar" >"$folder/$tarball"

for script in post-link pre-unlink; do
  install -m 755 "deploy/conda/$script.sh" "$tree/bin/.cujit-$script.sh"
done
"$env/bin/python" deploy/conda_package.py "$env/bin/zstd" "$tree" "$version" "$folder"
wait "$wheel_job"

cd "$folder"
sha256sum "$tarball" "cujit-$version-0.conda" "cujit-$version"-*.whl | tee SHA256SUMS
