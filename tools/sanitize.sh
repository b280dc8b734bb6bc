#!/usr/bin/env bash
# usage: tools/sanitize.sh asan|tsan [BAZEL_FLAG...]
# Runs the tests under AddressSanitizer and UBSan, or the engine's under ThreadSanitizer.
#
# The end-to-end tests stay as they are and meet instrumented programs, which spares building them
# twice. Workers and drop-ins stay as they are too: they share a process with NVIDIA's code.
set -euo pipefail

cd "$(dirname "$(readlink -f "$0")")/.."
case ${1:-} in
asan)
  programs=(//server:cujitd //client/cli:cujit)
  units=(//base/... //cache/... //client/common/... //client/dropin:messages_test //server:cpus_test //server/formats/... //server/toolkit/...)
  whole=(//tests:{caching,cli,engine,headers,link,options}_test //tests:service_test_local //tests:engine_test_local //tests/dropin:dropin_test //tests/faults:{input,limits}_test //tests/network:fleet_test)
  ;;
tsan)
  programs=(//server:cujitd)
  units=(//base:thread_pool_test)
  whole=(//tests:engine_test_local //tests:headers_test_local_pch)
  ;;
*)
  echo "usage: tools/sanitize.sh asan|tsan [BAZEL_FLAG...]" >&2
  exit 2
  ;;
esac
events=${CUJIT_TEST_EVENTS:+--build_event_json_file=$CUJIT_TEST_EVENTS}
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

./bazelw build //deploy:tree "${@:2}"
cp -RL --no-preserve=mode bazel-bin/deploy/{bin,libexec} "$tree"
status=0
./bazelw test --config="$1" "${programs[@]}" "${units[@]}" ${events:+"$events.$1-units"} "${@:2}" || status=$?
for program in "${programs[@]}"; do
  program=${program#//}
  cp "bazel-bin/${program/://}" "$tree/bin/"
done
chmod -R a+rx "$tree"
./bazelw test "${whole[@]}" --test_env=CUJIT_TEST_TREE="$tree" --sandbox_add_mount_pair="$tree" ${events:+"$events.$1"} "${@:2}"
exit $status
