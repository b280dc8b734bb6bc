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

# A node's daemon runs as a user of its own, who must be able to read all this.
umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
programs=(bin/cujit bin/cujitd libexec/cujit/cujit-{launcher,worker})
s3=libexec/cujit/libcujit_s3.so

# usage: put MODE FOLDER FILE...
put() { install -D -m "$1" -t "$stage/$2" "${@:3}"; }

# Prints the files of the build environment that these load.
libraries_of() { ldd "$@" | grep -F "=> $env/" | awk '{print $1}' | sort -u; }

add_programs() {
  local program library
  for program in "${programs[@]}"; do put 755 "${program%/*}" "deploy/$program"; done
  put 755 libexec/cujit deploy/libexec/cujit/*.so
  put 644 libexec/cujit/frameworks deploy/libexec/cujit/frameworks/*.py
  put 755 lib/cujit client/cpp/libcujit_client.so
  for library in $(libraries_of "${programs[@]/#/deploy/}" "deploy/$s3" client/cpp/libcujit_client.so); do
    # cache/shared/no_suffix_list.cc stands in for these.
    [[ $library == libpsl.* || $library == libicu* ]] || put 755 lib/cujit "$env/lib/$library"
  done
}

make_relocatable() (
  cd "$stage"
  # In this order: strip damages what patchelf has rewritten.
  "$env/bin/$triple-strip" --strip-unneeded "${programs[@]}" lib/cujit/* libexec/cujit/*.so
  "$env/bin/patchelf" --remove-needed libpsl.so.5 lib/cujit/libcurl.so.*
  # An RPATH, not a RUNPATH, so that LD_LIBRARY_PATH cannot swap in another Protobuf.
  "$env/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../lib/cujit" bin/*
  "$env/bin/patchelf" --remove-rpath libexec/cujit/{cujit-launcher,*.so}
  "$env/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../../lib/cujit" libexec/cujit/cujit-worker "$s3"
  "$env/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN" lib/cujit/*
  # These would load their settings, modules and authorities from the builder's folder, which on
  # another machine may be anyone's. The new name is as long as the old.
  "$env/bin/python" - "$env" lib/cujit/lib{crypto,curl,krb5,gssapi_krb5}.so.* <<'END'
import os, pathlib, sys
old = os.fsencode(sys.argv[1])
for library in map(pathlib.Path, sys.argv[2:]):
    library.write_bytes(library.read_bytes().replace(old, b"/nonexistent".ljust(len(old), b"/")))
END
)

# The client's interface has Abseil's and Protobuf's types in it, and neither has a stable ABI. So
# a project gets the very headers and libraries that the client was built with.
add_client_kit() {
  local version needed
  put 644 include/cujit/client/cpp client/cpp/{batch,client,lease,options}.h
  put 644 include/cujit/cujit/v1 proto/cujit/v1/{action,artifacts,batch,calls,capabilities,code,compile,daemon,entries,explain,files,options,transfer}.pb.h
  cp -RL --no-preserve=mode "$env"/include/{absl,google,utf8_*.h} "$stage/include/cujit/"

  # A linker script, so that -lcujit also names what those headers' inline code calls, and a
  # libstdc++ that is new enough for it.
  needed=$(cd "$stage/lib/cujit" && echo libprotobuf.so.* libutf8_validity.so.* libabsl_*)
  echo "INPUT(libcujit_client.so libstdc++.so.6 AS_NEEDED($needed))" >"$stage/lib/cujit/libcujit.so"

  put 644 lib/pkgconfig deploy/client/cujit.pc
  put 644 lib/cmake/cujit deploy/client/*.cmake
  version=$(deploy/bin/cujit --version)
  sed -i "s/@VERSION@/${version##* }/" "$stage"/lib/{pkgconfig,cmake/cujit}/*
}

add_shared_files() {
  local folder
  put 644 share/cujit/proto/cujit/v1 proto/cujit/v1/*.proto
  for folder in container kubernetes monitoring systemd; do put 644 "share/cujit/$folder" "deploy/$folder"/*; done
  deploy/bin/cujit help --man | install -D -m 644 /dev/stdin "$stage/share/man/man1/cujit.1"
  deploy/bin/cujit completion bash | install -D -m 644 /dev/stdin "$stage/share/bash-completion/completions/cujit"
  deploy/bin/cujit completion zsh | install -D -m 644 /dev/stdin "$stage/share/zsh/site-functions/_cujit"
  # For an image whose base has no authorities of its own.
  put 644 share/cujit "$env/ssl/cacert.pem"
  "$env/bin/python" deploy/notices.py "$env" "$stage"
}

add_programs
make_relocatable
add_client_kit
add_shared_files

# New files, not new contents, since a daemon may be running from the old ones.
mkdir -p "$prefix"
cp -R --remove-destination "$stage"/* "$prefix/"
echo "Installed $prefix/bin/cujit. If a daemon is still running from before, \`cujit stop\` ends it."
