"""What the tests of every kind of install share."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

from commands import BUILD_ENV, CHECKERS, NVRTC_PROGRAM, PYTHON, Word, run

COMPILE = ["compile", "kernel.cu", "--arch=sm_90", "-o", "-"]
COMPILE_IN_PYTHON = (
    "import cujit, pathlib, sys; options = cujit.Options(arch='sm_90'); "
    "sys.stdout.buffer.write(cujit.Client().compile(pathlib.Path('kernel.cu'), options, "
    f"toolkit='{BUILD_ENV}').binary)"
)
UV = CHECKERS / "python/bin/uv"


def make_venv(folder: Path) -> Path:
    """Makes an environment that has nothing, not even pip, and returns its Python."""
    run(BUILD_ENV / "bin/python", "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def pip_for(python: Path) -> list[Word]:
    return [BUILD_ENV / "bin/python", "-m", "pip", "--python", python]


def site_packages(prefix: Path) -> Path:
    (site,) = prefix.glob("lib/python*/site-packages")
    return site


def lend_dependencies(prefix: Path) -> None:
    """Gives an environment grpcio and protobuf, which a test under Bazel cannot download."""
    (site_packages(prefix) / "more.pth").write_text(str(site_packages(PYTHON.parents[1])))


def files_under(folder: Path) -> dict[str, bytes]:
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def files_of_wheel(wheel: Path) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Returns the Python package's files, and those that go under the environment's prefix."""
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return (
        {name: content for name, content in files.items() if name.startswith("cujit/")},
        {name.split("/", 2)[2]: content for name, content in files.items() if ".data/" in name},
    )


def assert_serves(
    prefix: Path, python: Path, user: Mapping[str, Word], sources: Path, cubin: bytes
) -> None:
    """The Python package starts the daemon of this prefix, which then serves `cujit run`."""
    cujit = prefix / "bin/cujit"
    assert run(python, "-c", COMPILE_IN_PYTHON, cwd=sources, env=user) == cubin
    for _ in range(2):
        assert run(cujit, "run", "--", NVRTC_PROGRAM, cwd=sources, env=user) == cubin
    stats = json.loads(run(cujit, "stats", "--json", env=user))
    assert (stats["compiles"], stats["hits"]) == (2, 1)
    assert Path(f"/proc/{stats['daemon']['pid']}/exe").resolve() == prefix / "bin/cujitd"
    run(cujit, "stop", env=user)
