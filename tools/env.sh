# shellcheck shell=bash
# Sourced. Names the pinned build environment (packages.txt) and defines ensure_build_env.
#
#   CUJIT_BUILD_CACHE  where the environment, Bazel's outputs and its disk cache live (settable)
#   CUJIT_BUILD_ENV    the environment's prefix

cujit_tools=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
cujit_pins=$cujit_tools/../packages.txt

: "${CUJIT_BUILD_CACHE:=${XDG_CACHE_HOME:-${HOME:?set HOME or CUJIT_BUILD_CACHE}/.cache}/cujit-build}"
# The pins' hash is in the path, so new pins change every command line and rebuild everything.
CUJIT_BUILD_ENV=$CUJIT_BUILD_CACHE/env-$(sha256sum <"$cujit_pins" | cut -c1-12)
export CUJIT_BUILD_CACHE CUJIT_BUILD_ENV

# Prints the path of micromamba, mamba or conda; with none on PATH, installs a private micromamba.
find_installer() {
  local name bootstrap=$CUJIT_BUILD_CACHE/bootstrap
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
  if [[ ! -e $bootstrap/complete ]]; then
    echo "bazelw: no micromamba, mamba or conda on PATH; installing micromamba in $bootstrap" >&2
    rm -rf "$bootstrap"
    if ! python3 -m pip --version >/dev/null 2>&1; then
      echo "bazelw: that needs python3 with pip. Install pip, or one of the three." >&2
      return 1
    fi
    python3 -m pip install --quiet --only-binary=:all: --root-user-action=ignore \
      --target "$bootstrap/python" py-rattler==0.30.0 >&2 || return
    PYTHONPATH=$bootstrap/python python3 "$cujit_tools/install_micromamba.py" "$bootstrap" >&2 || return
    touch "$bootstrap/complete"
  fi
  echo "$bootstrap/env/bin/micromamba"
}

# usage: conda_create PREFIX ARGS...
conda_create() {
  local installer
  installer=$(find_installer) || return
  CONDA_PKGS_DIRS=$CUJIT_BUILD_CACHE/pkgs MAMBA_ROOT_PREFIX=$CUJIT_BUILD_CACHE/mamba \
    "$installer" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
}

create_build_env() {
  echo "bazelw: creating the build environment (3 GB) in $CUJIT_BUILD_ENV" >&2
  # What an interrupted run linked is dropped; what it downloaded is kept and reused.
  rm -rf "$CUJIT_BUILD_ENV"
  conda_create "$CUJIT_BUILD_ENV" --file "$cujit_pins" || return
  echo "common --disk_cache='$CUJIT_BUILD_CACHE/disk'" >"$CUJIT_BUILD_CACHE/bazelrc"
  touch "$CUJIT_BUILD_ENV/complete"
}

ensure_build_env() {
  [[ -e $CUJIT_BUILD_ENV/complete ]] && return
  mkdir -p "$CUJIT_BUILD_CACHE"
  (
    flock 9
    [[ -e $CUJIT_BUILD_ENV/complete ]] || create_build_env
  ) 9>"$CUJIT_BUILD_CACHE/lock"
}
