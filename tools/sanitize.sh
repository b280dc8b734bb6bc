#!/usr/bin/env bash
# usage: tools/sanitize.sh asan|tsan [BAZEL_FLAG...]
# Runs the tests under AddressSanitizer and UBSan, or the engine's under ThreadSanitizer.
#
# The end-to-end tests stay as they are and meet instrumented programs, which spares building them
# twice.
set -euo pipefail

cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=tools/env.sh
source tools/env.sh
sanitizer=${1:-}
flags=("${@:2}")
case $sanitizer in
asan)
  programs=(//server:cujitd //client/cli:cujit //server/tools:cujit-worker //client/launcher:cujit-launcher)
  drop_ins=(//client/dropin:libcujit_dropin.so)
  units=(//base/... //cache/... //client/cli:json_test //client/common/... //client/cpp:local_files_test //client/dropin:messages_test //server:cpus_test //server/{engine,files,formats,toolkit}/...)
  whole=(//tests:{api,caching,cli,engine,entries,headers,lease,link,moving,options}_test //tests:{api,engine,service}_test_local //tests/faults:{input,limits}_test //tests/network:fleet_test //tests/launcher:{launcher,summary}_test)
  ;;
tsan)
  programs=(//server:cujitd)
  drop_ins=()
  units=(//base:thread_pool_test //server/engine:engine_test)
  whole=(//tests:{api,engine,entries,lease}_test //tests:engine_test_local //tests:headers_test_local_pch)
  ;;
*)
  echo "usage: tools/sanitize.sh asan|tsan [BAZEL_FLAG...]" >&2
  exit 2
  ;;
esac
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
status=0

# usage: run_tests NAME BAZEL_ARGUMENT...
run_tests() {
  ./bazelw test "${@:2}" "${flags[@]}" \
    ${CUJIT_TEST_EVENTS:+"--build_event_json_file=$CUJIT_TEST_EVENTS.$sanitizer-$1"} || status=$?
}

# usage: put_in_tree TARGET...
put_in_tree() {
  local target
  for target; do
    cp "$instrumented/$(tr : / <<<"$target")" "$(find "$tree" -type f -name "${target#*:}")"
  done
  chmod -R a+rx "$tree"
}

./bazelw build //deploy:tree "${flags[@]}"
cp -RL --no-preserve=mode bazel-bin/deploy/{bin,libexec} "$tree"
run_tests units --config="$sanitizer" --nobuild_tests_only "${programs[@]}" "${drop_ins[@]}" "${units[@]}"
instrumented=$(readlink -f bazel-bin)

# A worker under AddressSanitizer has no limit on its memory, and a process cannot have two runtimes.
unfit=('Limits.MemoryEnds*' 'Errors.ThatALimit*' 'Sanitizers.WithGccs*')
# usage: run_in_tree NAME BAZEL_ARGUMENT...
run_in_tree() {
  run_tests "$@" --test_env=CUJIT_TEST_TREE="$tree" --sandbox_add_mount_pair="$tree" \
    --test_filter="-$(IFS=: && echo "${unfit[*]}")"
}
put_in_tree "${programs[@]}"
run_in_tree programs "${whole[@]}"

# The programs that load the drop-in are not instrumented, so the sanitizer's library must be loaded
# for them. Their leaks are not ours. It rules out more tests: it refuses RTLD_DEEPBIND and
# another preloaded library, needs descriptors, and hides from dlopen the search path by which an
# NVRTC other than the pinned one finds its builtins.
if ((${#drop_ins[@]} > 0)); then
  unfit+=(Binding.{EveryWayOfLinking,EachOfSeveralBuilds,ReplacingOrRemoving,AProgramWithNoDescriptor}'*'
    DropIn.{TheResultComesFromTheBuild,CudaBindingsAndCudaCore,ACuda12Library}'*' 'DropInFile.*' 'Releases/*')
  put_in_tree "${drop_ins[@]}"
  runtime=$CUJIT_BUILD_ENV/lib/clang/22/lib/linux/libclang_rt.asan-x86_64.so
  run_in_tree drop-ins //tests/dropin:{dropin,calls}_test //tests:results_test \
    --run_under="env LD_PRELOAD=$runtime ASAN_OPTIONS=detect_leaks=0:malloc_context_size=8"
fi
exit $status
