#!/usr/bin/env bash
# ./bazelw run //deploy:install -- PREFIX
# Installs a tree that can be moved. It holds none of NVIDIA's libraries.
set -euo pipefail

if (($# != 3)) || [[ $3 == -* ]]; then
  echo "usage: ./bazelw run //deploy:install -- PREFIX" >&2
  exit 2
fi
env=$1 triple=$2 prefix=$3
[[ $prefix == /* ]] || prefix=${BUILD_WORKING_DIRECTORY:-$PWD}/$prefix

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage"/{bin,lib/cujit,libexec/cujit,share/cujit/proto/cujit/v1}
programs=(bin/cujit bin/cujitd libexec/cujit/cujit-worker)
for program in "${programs[@]}"; do
  install -m755 "deploy/$program" "$stage/$program"
  for library in $(ldd "deploy/$program" | grep -F "=> $env/" | awk '{print $1}'); do
    install -m755 "$env/lib/$library" "$stage/lib/cujit/"
  done
done
install -m755 deploy/libexec/cujit/libnvrtc.so.* "$stage/libexec/cujit/"
install -m644 proto/cujit/v1/*.proto "$stage/share/cujit/proto/cujit/v1/"

(
  cd "$stage"
  # In this order: strip damages what patchelf has rewritten.
  "$env/bin/$triple-strip" --strip-unneeded "${programs[@]}" lib/cujit/* libexec/cujit/libnvrtc.so.*
  # An RPATH, not a RUNPATH, so that LD_LIBRARY_PATH cannot swap in another Protobuf.
  "$env/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../lib/cujit" bin/*
  "$env/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../../lib/cujit" libexec/cujit/cujit-worker
  "$env/bin/patchelf" --remove-rpath libexec/cujit/libnvrtc.so.*
  "$env/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN" lib/cujit/*
)

# New files, not new contents, since a daemon may be running from the old ones.
mkdir -p "$prefix"
cp -R --remove-destination "$stage"/* "$prefix/"
echo "Installed $prefix/bin/cujit. A daemon that is already running serves on until \`cujit stop\`."
