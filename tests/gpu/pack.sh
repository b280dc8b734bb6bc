#!/usr/bin/env bash
# usage: tests/gpu/pack.sh OUT.tar.xz
# Packs the GPU test and the benchmark for a machine that has CUDA 13.0 but no Bazel. There:
#   tar xf OUT.tar.xz && cujit-tests/run tests/gpu/gpu_test
set -euo pipefail

out=$(readlink -f "${1:?usage: tests/gpu/pack.sh OUT.tar.xz}")
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tools/env.sh
source tools/env.sh
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/cujit-tests

programs=(tests/gpu/gpu_test tests/bench/bench examples/launch)
./bazelw build //tests/gpu:gpu_test //tests/bench //examples:launch //tests/data
./bazelw run //deploy:install -- "$root/deploy"
for program in "${programs[@]}"; do
  install -Dm755 "bazel-bin/$program" "$root/$program"
  "$CUJIT_BUILD_ENV/bin/x86_64-conda-linux-gnu-strip" "$root/$program"
  "$CUJIT_BUILD_ENV/bin/patchelf" --remove-rpath "$root/$program"
  for library in $(ldd "bazel-bin/$program" | grep -F "=> $CUJIT_BUILD_ENV/" | awk '$1 !~ /^libnv/ {print $1}'); do
    cp --no-clobber --dereference "$CUJIT_BUILD_ENV/lib/$library" "$root/deploy/lib/cujit/"
  done
done
install -Dm644 -t "$root/tests/data" tests/data/*.{ptx,ll,bc} bazel-bin/tests/data/*.fatbin

old=$(tests/toolkits/fetch.sh)/conda-12.4/lib
install -Dm755 -t "$root/toolkits/conda-12.4/lib" "$old"/{libnvrtc.so.12,libnvrtc-builtins.so.12.4,libnvJitLink.so.12}

install -m755 /dev/stdin "$root/run" <<'SCRIPT'
#!/bin/sh
cd "$(dirname "$0")" || exit
export CUJIT_TEST_TOOLKIT="${CUDA_HOME:-/usr/local/cuda}" CUJIT_TEST_TOOLKITS="$PWD/toolkits"
export LD_LIBRARY_PATH="$PWD/deploy/lib/cujit:$CUJIT_TEST_TOOLKIT/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$@"
SCRIPT
tar -C "$stage" -c cujit-tests | xz -T0 -3 --lzma2=dict=96M >"$out"
