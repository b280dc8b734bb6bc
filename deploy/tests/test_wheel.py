"""The wheel, in empty environments."""

import json
import os
import re
import zipfile
from concurrent.futures import Future
from pathlib import Path

from commands import BUILD_ENV, TRIPLE, Word, attempt, run, system_program
from installs import (
    COMPILE,
    UV,
    assert_serves,
    lend_dependencies,
    make_venv,
    pip_for,
    site_packages,
)


def test_it_is_under_60_mib_and_auditwheel_accepts_its_tag(
    wheel: Path, auditing: Future[bytes]
) -> None:
    audit = json.loads(auditing.result())
    # auditwheel names the oldest policy that the wheel meets. It then meets every later one.
    oldest = re.fullmatch(r"manylinux_2_(\d+)_x86_64", audit["overall_tag"])
    assert oldest and int(oldest[1]) <= 28, audit
    assert audit["external_libs"] == {}
    assert {"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"}.isdisjoint(audit["versioned_symbols"])
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 60 << 20


def test_it_puts_no_library_where_another_program_would_look(wheel: Path) -> None:
    names = [Path(name) for name in zipfile.ZipFile(wheel).namelist() if ".so" in name]
    assert {"/".join(name.parent.parts[2:]) for name in names} == {"lib/cujit", "libexec/cujit"}


def test_its_programs_take_no_library_of_the_environment_and_miss_no_symbol(
    installed_wheel: Path, install: Path, tmp_path: Path
) -> None:
    own = installed_wheel / "lib/cujit"
    empty = tmp_path / "empty.so"
    run(BUILD_ENV / f"bin/{TRIPLE}-gcc", "-shared", "-xc", "/dev/null", "-o", empty)
    names = {
        library.name for folder in (own, install / "lib/cujit") for library in folder.iterdir()
    }
    for name in names:
        (tmp_path / name).symlink_to(empty)

    loaded: set[Path] = set()
    for program in (
        *installed_wheel.glob("bin/cujit*"),
        *installed_wheel.glob("libexec/cujit/*cujit*"),
    ):
        trace = attempt("ldd", "-r", program, env={"LD_LIBRARY_PATH": tmp_path})
        report = (trace.stdout + trace.stderr).decode()
        assert not re.search("undefined symbol|not found|no version information", report), report
        found = re.findall(r"(\S+) => (\S+)", report)
        loaded |= {Path(path).resolve() for name, path in found if name in names}
    assert loaded == set(own.iterdir())


def test_it_works_where_the_systems_libstdcxx_is_preloaded(
    installed_wheel: Path, user: dict[str, Word], sources: Path, cubin: bytes
) -> None:
    library = run(system_program("g++"), "-print-file-name=libstdc++.so.6").decode().strip()
    variables = {**user, "LD_PRELOAD": library}
    assert run(installed_wheel / "bin/cujit", *COMPILE, cwd=sources, env=variables) == cubin


def test_a_users_program_gets_none_of_its_libraries(
    installed_wheel: Path, user: dict[str, Word]
) -> None:
    program = (
        "import cujit, grpc, ssl, zlib; cujit.Client().capabilities(); "
        "print(open('/proc/self/maps').read())"
    )
    command: list[Word] = [
        installed_wheel / "bin/cujit",
        "run",
        "--",
        installed_wheel / "bin/python",
    ]
    maps = run(*command, "-c", program, env=user).decode()
    assert "/libstdc++.so.6" in maps and f"{installed_wheel}/libexec/cujit/" in maps
    assert "/lib/cujit/" not in maps


def test_pip_gives_the_command_the_hooks_and_the_python_package(
    wheel: Path, user: dict[str, Word], sources: Path, cubin: bytes, tmp_path: Path
) -> None:
    venv = tmp_path / "my env"
    python = make_venv(venv)
    pip = pip_for(python)
    run(*pip, "install", "--no-index", "--no-deps", wheel)
    lend_dependencies(venv)
    assert_serves(venv, python, user, sources, cubin)

    run(*pip, "uninstall", "--yes", "cujit")
    assert [path for path in venv.rglob("*") if "cujit" in str(path) and path.is_file()] == []


def test_as_a_tool_of_uv_it_finds_the_toolkit_that_an_extra_has_brought(
    wheel: Path, user: dict[str, Word], sources: Path, tmp_path: Path
) -> None:
    (tmp_path / "none.txt").write_text("grpcio; os_name == 'none'\nprotobuf; os_name == 'none'\n")
    places: dict[str, Word] = {
        "HOME": tmp_path,
        "UV_TOOL_DIR": tmp_path / "tools",
        "UV_TOOL_BIN_DIR": tmp_path / "bin",
    }
    flags: list[Word] = [
        "--offline",
        "--python",
        BUILD_ENV / "bin/python",
        "--overrides",
        tmp_path / "none.txt",
    ]
    run(UV, "tool", "install", *flags, wheel, env=places)
    del user["CUDA_HOME"]
    (site_packages(tmp_path / "tools/cujit") / "nvidia").symlink_to(
        Path(os.environ["CUJIT_TEST_TOOLKITS"]) / "pip-13.5/lib/python3.11/site-packages/nvidia"
    )
    made = attempt(tmp_path / "bin/cujit", *COMPILE, "--toolkit=13.5", cwd=sources, env=user)
    assert made.returncode == 0 and b"release 13.5" in made.stdout, made.stderr
