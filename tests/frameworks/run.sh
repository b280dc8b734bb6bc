#!/usr/bin/env bash
# Runs tests of this folder for Bazel. Arguments go to pytest.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$CUJIT_TEST_PYTHON" -B -m pytest -p no:cacheprovider -q --durations=3 --basetemp="$scratch/tests" \
  --junitxml="${XML_OUTPUT_FILE:-$scratch/test.xml}" "$@"
