#!/usr/bin/env bash
# Runs this folder's tests for Bazel. Arguments go to pytest.
set -euo pipefail

export PYTHONPATH=$CUJIT_TEST_CHECKERS/python PYTHONDONTWRITEBYTECODE=1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$CUJIT_TEST_TOOLKIT/bin/python" -m pytest deploy/tests -p no:cacheprovider -ra --durations=5 \
  --basetemp="$scratch/tests" --junitxml="${XML_OUTPUT_FILE:-$scratch/test.xml}" "$@"
