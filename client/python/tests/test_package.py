"""The package as pip delivers it. The other tests run against its wheel."""

import runpy
import subprocess
import sys
from importlib import resources
from pathlib import Path

import cujit
import pytest
from support import command

PROJECT = Path(__file__).parents[1]


def test_its_version_is_the_daemons(daemon):
    assert command(daemon.folder, "--version").split() == ["cujit", cujit.__version__]


def test_it_is_marked_as_typed():
    assert resources.files("cujit").joinpath("py.typed").is_file()


def test_the_readme_shows_the_example_as_it_is():
    assert (PROJECT / "examples/saxpy.py").read_text() in (PROJECT / "README.md").read_text()


def test_the_example_gets_as_far_as_loading_its_kernel(daemon, monkeypatch):
    class AbsentGpu:
        arch = "90"

        def set_current(self):
            pass

    def stop(result):
        raise SystemExit(list(result.lowered_names))

    monkeypatch.setenv("CUJIT_ADDRESS", daemon.unix)
    monkeypatch.setattr("cuda.core.Device", AbsentGpu)
    monkeypatch.setattr(cujit.Result, "to_object_code", stop)
    with pytest.raises(SystemExit, match="saxpy<float>"):
        runpy.run_path(str(PROJECT / "examples/saxpy.py"))


def git_url(scratch):
    git = ["git", f"--git-dir={scratch}/repo", "-c", "user.name=t", "-c", "user.email=t@invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, "--work-tree=.", *step], cwd=PROJECT.parents[1], check=True)
    return f"git+file://{scratch}/repo#subdirectory=client/python"


def source_distribution(scratch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", scratch]
    subprocess.run(build, cwd=PROJECT, check=True)
    return next(scratch.glob("*.tar.gz"))


@pytest.mark.parametrize("source", [git_url, source_distribution])
def test_pip_installs_it_and_it_works_without_importing_grpc(daemon, tmp_path, source):
    flags = ["--quiet", "--no-index", "--no-deps", "--no-cache-dir", "--no-build-isolation"]
    install = [sys.executable, "-m", "pip", "install", *flags, "--target", tmp_path / "site"]
    subprocess.run([*install, source(tmp_path)], check=True)
    program = (
        "import cujit, sys; print(cujit.Client().capabilities().linker, 'grpc' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        env={"PYTHONPATH": str(tmp_path / "site"), "CUJIT_ADDRESS": daemon.unix},
        cwd=tmp_path,
    )
    assert output == b"nvjitlink False\n"
