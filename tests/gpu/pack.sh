#!/usr/bin/env bash
# usage: tests/gpu/pack.sh OUT.tar.xz [TARGET...]
# Packs the GPU test, the benchmark and any further test programs for a machine that has CUDA 13.0
# but no Bazel. There:
#   tar xf OUT.tar.xz && cujit-tests/run tests/gpu/gpu_test
set -euo pipefail

out=$(readlink -f "${1:?usage: tests/gpu/pack.sh OUT.tar.xz [TARGET...]}")
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tools/env.sh
source tools/env.sh
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/cujit-tests

targets=(//tests/gpu:gpu_test //tests/bench:bench //examples:launch "${@:2}")
./bazelw build "${targets[@]}" //tests/data
./bazelw run //deploy:install -- "$root/deploy"
for target in "${targets[@]}"; do
  program=${target#//}
  program=${program/://}
  install -Dm755 "bazel-bin/$program" "$root/$program"
  "$CUJIT_BUILD_ENV/bin/x86_64-conda-linux-gnu-strip" "$root/$program"
  "$CUJIT_BUILD_ENV/bin/patchelf" --remove-rpath "$root/$program"
  for library in $(ldd "bazel-bin/$program" | grep -F "=> $CUJIT_BUILD_ENV/" | awk '$1 !~ /^libnv/ {print $1}'); do
    cp --no-clobber --dereference "$CUJIT_BUILD_ENV/lib/$library" "$root/deploy/lib/cujit/"
  done
done
install -Dm644 -t "$root/tests/data" tests/data/*.{ptx,ll,bc} bazel-bin/tests/data/*.{fatbin,o,a}
install -Dm644 -t "$root/tests/gpu/programs" tests/gpu/programs/*.py
install -Dm644 -t "$root/tests/bench" tests/bench/core_cache.py

toolkits=$(tests/toolkits/fetch.sh)
install -Dm755 -t "$root/toolkits/conda-12.4/lib" "$toolkits"/conda-12.4/lib/{libnvrtc.so.12,libnvrtc-builtins.so.12.4,libnvJitLink.so.12}
(cd "$toolkits" && cp -R --parents python/lib/python3.11/site-packages/cupy/_core/include "$root/toolkits/")
install -m755 /dev/stdin "$root/run" <<'SCRIPT'
#!/bin/sh
cd "$(dirname "$0")" || exit
export CUJIT_TEST_TOOLKIT="${CUDA_HOME:-/usr/local/cuda}" CUJIT_TEST_TOOLKITS="$PWD/toolkits"
export CUJIT_TEST_PYTHON="${CUJIT_TEST_PYTHON:-$(python3 -c 'import sys; print(sys.executable)')}"
export LD_LIBRARY_PATH="$PWD/deploy/lib/cujit:$CUJIT_TEST_TOOLKIT/lib64:$CUJIT_TEST_TOOLKIT/nvvm/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# As under Bazel, so that clients bring no toolkit of their own.
exec env -u VIRTUAL_ENV -u CONDA_PREFIX -u CUDA_HOME -u CUDA_PATH PATH=/usr/bin:/bin "$@"
SCRIPT
tar -C "$stage" -c cujit-tests | xz -T0 -3 >"$out"
