#!/usr/bin/env bash
# Runs every linter, with warnings as errors. With --fix, formats the files instead.
set -euo pipefail

cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=tools/env.sh
source tools/env.sh
ensure_build_env
bin=$CUJIT_BUILD_ENV/bin

list() { git ls-files --cached --others --exclude-standard -- "$@"; }
mapfile -t cc < <(list '*.c' '*.cc' '*.h' '*.cu')
mapfile -t starlark < <(list '*.bazel' '*.bzl' '*WORKSPACE')
mapfile -t python < <(list '*.py')
mapfile -t shell < <(list '*.sh' bazelw .ci/run)

if [[ ${1:-} == --fix ]]; then
  "$bin/clang-format" -i "${cc[@]}"
  "$bin/buildifier" "${starlark[@]}"
  "$bin/buf" format --write
  "$bin/ruff" format --quiet "${python[@]}"
  exit
fi

"$bin/clang-format" --dry-run --Werror "${cc[@]}"
# The rules for C++ and shell are Bazel's built-in ones; rules_cc would be a download.
"$bin/buildifier" -mode=check -lint=warn \
  -warnings=-native-cc-binary,-native-cc-library,-native-cc-test,-native-cc-info,-native-cc-common,-native-sh-binary,-native-sh-test \
  "${starlark[@]}"
"$bin/buf" format --diff --exit-code
"$bin/buf" lint
"$bin/shellcheck" --external-sources "${shell[@]}"
"$bin/ruff" format --quiet --check "${python[@]}"
"$bin/ruff" check --quiet "${python[@]}"
"$bin/mypy" --no-error-summary client/frameworks
"$bin/mypy" --no-error-summary tools tests/bench/chart.py tests/upgrade/capture.py
"$bin/mypy" --no-error-summary --python-executable "$(client/python/tests/fetch.sh)" \
  client/python/src client/python/hatch_build.py
PYTHONPATH=$(deploy/tests/fetch.sh)/python "$bin/mypy" --no-error-summary deploy
./bazelw build --config=lint --keep_going --show_progress_rate_limit=30 //...
