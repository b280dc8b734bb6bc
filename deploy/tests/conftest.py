"""The packages and a kernel, made once for all tests."""

import json
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from commands import BUILD_ENV, CHECKERS, NVRTC_PROGRAM, PYTHON, TRIPLE, Word, attempt, run
from containers import Json
from installs import UV, lend_dependencies, make_venv


@pytest.fixture(scope="session")
def packages(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """What //deploy:package writes."""
    folder = tmp_path_factory.mktemp("packages")
    run("deploy/package", BUILD_ENV, TRIPLE, PYTHON, folder)
    return folder


@pytest.fixture(scope="session")
def wheel(packages: Path) -> Path:
    (path,) = packages.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def installed_wheel(wheel: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A virtual environment with the wheel."""
    venv = tmp_path_factory.mktemp("venv")
    flags: list[Word] = ["--offline", "--no-cache", "--no-deps", "--python", make_venv(venv)]
    run(UV, "pip", "install", *flags, wheel)
    lend_dependencies(venv)
    return venv


@pytest.fixture(scope="session")
def auditing(wheel: Path) -> Iterator[Future[bytes]]:
    """auditwheel's report on the wheel, as JSON."""
    command: list[Word] = [BUILD_ENV / "bin/python", "-m", "auditwheel", "show", "--json", wheel]
    with ThreadPoolExecutor() as pool:
        yield pool.submit(run, *command, env={"PYTHONPATH": CHECKERS / "python"})


@pytest.fixture(scope="session", autouse=True)
def early_audit(request: pytest.FixtureRequest) -> None:
    """auditwheel is slow, so it works beside the tests that come before its own."""
    if any("auditing" in getattr(test, "fixturenames", ()) for test in request.session.items):
        request.getfixturevalue("auditing")


@pytest.fixture(scope="session")
def install(packages: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The tarball, unpacked."""
    folder = tmp_path_factory.mktemp("install")
    folder.chmod(0o755)
    (tarball,) = packages.glob("*.tar.gz")
    run("tar", "xf", tarball, "--strip-components=1", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def sources(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with kernel.cu and a header that it includes."""
    folder = tmp_path_factory.mktemp("sources")
    folder.chmod(0o755)
    (folder / "factor.h").write_text("constexpr float kFactor = 3;\n")
    (folder / "kernel.cu").write_text(
        '#include "factor.h"\n__global__ void scale(float* x) { x[threadIdx.x] *= kFactor; }\n'
    )
    return folder


@pytest.fixture(scope="session")
def cubin(sources: Path) -> bytes:
    """What NVRTC itself makes of kernel.cu."""
    return run(NVRTC_PROGRAM, cwd=sources)


@pytest.fixture
def user(install: Path, tmp_path: Path) -> Iterator[dict[str, Word]]:
    """The variables of a user whose daemon starts on demand, and is stopped after the test."""
    variables: dict[str, Word] = {
        "CUJIT_DIR": tmp_path / "daemon",
        "CUJIT_DRIVER": "none",
        "CUDA_HOME": BUILD_ENV,
    }
    yield variables
    attempt(install / "bin/cujit", "stop", env=variables)


@pytest.fixture
def confinement(install: Path, user: dict[str, Word]) -> Json:
    """How far workers confine themselves on this kernel when nothing hinders them."""
    return dict(json.loads(run(install / "bin/cujit", "caps", "--json", env=user))["confinement"])
