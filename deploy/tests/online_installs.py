"""Installs that download packages or run Bazel, which a test under Bazel cannot.

./bazelw run //deploy/tests:online
"""

import json
import os
import shlex
from pathlib import Path

import pytest
from commands import BUILD_ENV, PATH, PYTHON, TRIPLE, Word, run
from installs import (
    COMPILE,
    COMPILE_IN_PYTHON,
    UV,
    assert_serves,
    files_of_wheel,
    make_venv,
    pip_for,
    site_packages,
)
from test_readme import INSTALL

DOWNLOADS = Path(os.environ["CUJIT_BUILD_CACHE"]) / "downloads"
# The caller's variables say how to reach a package index, and where Bazel's disk cache is.
# Those of this run of Python and of Bazel would confuse the next.
WITHHELD = ("PYTHON", "BUILD_WORK")
ONLINE: dict[str, Word] = {
    **{name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)},
    "PIP_CACHE_DIR": DOWNLOADS / "pip",
    "UV_CACHE_DIR": DOWNLOADS / "uv",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Replaces the fixture of conftest.py, which also makes the other two packages."""
    folder = tmp_path_factory.mktemp("wheel")
    run("deploy/wheel", BUILD_ENV, TRIPLE, PYTHON, folder)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="module")
def install(installed_wheel: Path) -> Path:
    """Replaces the tarball, likewise."""
    return installed_wheel


@pytest.fixture(scope="module")
def git_url(tmp_path_factory: pytest.TempPathFactory) -> str:
    """A repository of the checkout as it is now, so that Bazel has compiled all of it before."""
    repository = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={repository}", "--work-tree=."]
    author = ["-c", "user.name=Test", "-c", "user.email=test@invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--message=All"]):
        run(*git, *step, cwd=Path(os.environ["BUILD_WORKSPACE_DIRECTORY"]))
    return f"git+file://{repository}"


def test_a_git_url_gives_the_files_of_the_wheel(
    git_url: str, wheel: Path, user: dict[str, Word], sources: Path, cubin: bytes, tmp_path: Path
) -> None:
    venv = tmp_path / "env"
    python = make_venv(venv)
    run(*pip_for(python), "install", "--no-compile", git_url, cwd=tmp_path, env=ONLINE)
    for folder, files in zip((site_packages(venv), venv), files_of_wheel(wheel)):
        assert files
        assert [name for name in files if (folder / name).read_bytes() != files[name]] == []
    assert_serves(venv, python, user, sources, cubin)


def test_the_readmes_command_installs_from_a_clone(
    git_url: str, user: dict[str, Word], sources: Path, tmp_path: Path
) -> None:
    clone, python = tmp_path / "clone", make_venv(tmp_path / "env")
    run("git", "clone", git_url.removeprefix("git+"), clone)
    run(*pip_for(python), *shlex.split(INSTALL)[1:], "--no-compile", cwd=clone, env=ONLINE)
    del user["CUDA_HOME"]
    cujit = python.parent / "cujit"
    assert run(cujit, *COMPILE, cwd=sources, env=user).startswith(b"\x7fELF")
    toolkits = json.loads(run(cujit, "caps", "--json", env=user))["toolkits"]
    assert any(toolkit["root"].startswith(str(tmp_path)) for toolkit in toolkits)


def test_the_client_alone_uses_the_daemon_on_path(
    git_url: str, install: Path, user: dict[str, Word], sources: Path, cubin: bytes, tmp_path: Path
) -> None:
    python = make_venv(tmp_path / "env")
    client = f"{git_url}#subdirectory=client/python"
    # Without the cache, which would keep a clone of each run's repository.
    run(UV, "pip", "install", "--no-cache", "--python", python, client, cwd=tmp_path, env=ONLINE)
    assert not list(python.parent.glob("cujit*"))
    user["PATH"] = f"{install}/bin:{PATH}"
    assert run(python, "-c", COMPILE_IN_PYTHON, cwd=sources, env=user) == cubin


@pytest.mark.parametrize("major", [12, 13])
def test_an_extra_brings_a_compiler_a_linker_and_headers(
    major: int, wheel: Path, user: dict[str, Word], tmp_path: Path
) -> None:
    places = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    command: list[Word] = [UV, "tool", "install", "--python", BUILD_ENV / "bin/python"]
    run(*command, f"{wheel}[cu{major}]", cwd=tmp_path, env={**ONLINE, **places})
    run(UV, "cache", "clean", "cujit", env=ONLINE)  # It would grow by a wheel with each run.

    del user["CUDA_HOME"]
    cujit = tmp_path / "bin/cujit"
    (tmp_path / "kernel.cu").write_text(
        "#include <cuda/std/utility>\n#include <cuda_fp16.h>\n"
        "__global__ void swap(__half* x) { cuda::std::swap(x[0], x[1]); }\n"
    )
    cubin = run(cujit, *COMPILE, f"--toolkit={major}", cwd=tmp_path, env=user)
    assert cubin.startswith(b"\x7fELF") and b".text._Z4swap" in cubin
    toolkits = json.loads(run(cujit, "caps", "--json", env=user))["toolkits"]
    (own,) = (toolkit for toolkit in toolkits if toolkit["root"].startswith(str(tmp_path)))
    assert own["version"].startswith(f"{major}.")
    assert {"nvrtc", "nvjitlink", "nvvm", "nvfatbin"} <= own.keys()
