#!/usr/bin/env bash
# Builds the wheel, installs it in a scratch folder and tests what was installed. It runs in the
# repository's root or in Bazel's copy of it, and passes its arguments to pytest.
#
#   CUJIT_TEST_PYTHON   a Python with the packages of requirements.txt
#   CUJIT_TEST_TOOLKIT  the pinned environment
#   CUJIT_TEST_BIN      the folder of cujit and cujitd
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/source"
cp -RL --parents client/python proto/cujit tests/data/shown_paths.txt "$scratch/source"
chmod -R u+w "$scratch/source"

pip() { "$CUJIT_TEST_PYTHON" -I -m pip "$@" --quiet --no-index --no-deps --no-cache-dir; }
pip wheel --no-build-isolation --wheel-dir "$scratch" "$scratch/source/client/python"
pip install --root-user-action=ignore --target "$scratch/site" "$scratch"/cujit-*.whl

CUJIT_TEST_BIN=$(realpath --no-symlinks "$CUJIT_TEST_BIN")
export CUJIT_TEST_BIN PYTHONPATH=$scratch/site
cd "$scratch/source/client/python"
"$CUJIT_TEST_PYTHON" -m pytest -q --junitxml="${XML_OUTPUT_FILE:-$scratch/test.xml}" \
  --basetemp="$scratch/tmp" "$@"
