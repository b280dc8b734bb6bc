"""A project of someone else's, built against the install with the system's compiler."""

import shlex
import shutil
from pathlib import Path

import pytest
from commands import BUILD_ENV, PATH, Word, attempt, run, system_program


@pytest.fixture
def project(tmp_path: Path) -> Path:
    return Path(shutil.copytree("deploy/tests/project", tmp_path / "project"))


def test_it_builds_through_cmake(
    project: Path, install: Path, user: dict[str, Word], sources: Path, cubin: bytes
) -> None:
    cmake = system_program("cmake")
    compiler = {"CXX": system_program("g++"), "CXXFLAGS": "-Wall -Wextra -Werror"}
    run(cmake, "-B", "build", f"-DCMAKE_PREFIX_PATH={install}", cwd=project, env=compiler)
    run(cmake, "--build", "build", cwd=project)
    user["PATH"] = f"{install}/bin:{PATH}"
    assert run(project / "build/compile_kernel", cwd=sources, env=user) == cubin


def test_cmake_refuses_another_series(install: Path, tmp_path: Path) -> None:
    (tmp_path / "CMakeLists.txt").write_text("project(p NONE)\nfind_package(cujit 0.0 REQUIRED)\n")
    command = [system_program("cmake"), "-B", "build", f"-DCMAKE_PREFIX_PATH={install}"]
    assert b"considered but not accepted" in attempt(*command, cwd=tmp_path).stderr


def test_it_builds_through_pkg_config(
    project: Path, install: Path, user: dict[str, Word], sources: Path, cubin: bytes
) -> None:
    search = {"PKG_CONFIG_PATH": install / "lib/pkgconfig"}
    flags = run(BUILD_ENV / "bin/pkg-config", "--cflags", "--libs", "cujit", env=search).decode()
    run(
        system_program("g++"), "-std=c++20", "-DNDEBUG", "main.cc", *shlex.split(flags), cwd=project
    )
    user["CUJIT_DAEMON"] = install / "bin/cujitd"
    assert run(project / "a.out", cwd=sources, env=user) == cubin
