"""The tarball and the conda package."""

import json
from pathlib import Path

from commands import BUILD_ENV, CHECKERS, NVRTC_PROGRAM, PATH, Word, run
from installs import (
    COMPILE,
    assert_serves,
    files_of_wheel,
    files_under,
    lend_dependencies,
    make_venv,
    site_packages,
)

CPP_CLIENT = ("include/", "lib/cmake/", "lib/pkgconfig/", "lib/cujit/libcujit")
PYTHON_PACKAGE = "lib/cujit/python/"


def micromamba(prefix: Path, *words: Word) -> None:
    flags: list[Word] = ["--yes", "--offline", "--no-rc", "--prefix", prefix]
    run(CHECKERS / "bin/micromamba", *words, *flags, env={"HOME": prefix.parent})


def test_all_are_named_after_the_version_and_have_checksums(packages: Path, install: Path) -> None:
    version = run(install / "bin/cujit", "--version").decode().split()[-1]
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=packages).decode().splitlines() == [
        f"cujit-{version}-linux-x86_64.tar.gz: OK",
        f"cujit-{version}-0.conda: OK",
        f"cujit-{version}-py3-none-manylinux_2_28_x86_64.whl: OK",
    ]


def test_the_tarball_compiles_once_and_serves_an_unchanged_program(
    install: Path, user: dict[str, Word], sources: Path, cubin: bytes
) -> None:
    cujit = install / "bin/cujit"
    for command in (COMPILE, ["run", "--", str(NVRTC_PROGRAM)]):
        for _ in range(2):
            assert run(cujit, *command, cwd=sources, env=user) == cubin
    stats = json.loads(run(cujit, "stats", "--json", env=user))
    assert (stats["compiles"], stats["hits"]) == (2, 2)


def test_the_tarball_has_what_the_wheel_has_and_the_cpp_client(install: Path, wheel: Path) -> None:
    package, programs = files_of_wheel(wheel)
    files = files_under(install)
    assert package and all(files[PYTHON_PACKAGE + name] == package[name] for name in package)
    # Three of the wheel's libraries have private names.
    assert {name.replace("-cujit.so", ".so") for name in programs} == {
        name for name in files if not name.startswith((*CPP_CLIENT, PYTHON_PACKAGE))
    }


def test_the_tarballs_python_package_works_through_pythonpath(
    install: Path, user: dict[str, Word], sources: Path, cubin: bytes, tmp_path: Path
) -> None:
    python = make_venv(tmp_path / "env")
    lend_dependencies(tmp_path / "env")
    user |= {"PATH": f"{install}/bin:{PATH}", "PYTHONPATH": install / PYTHON_PACKAGE}
    user["PYTHONDONTWRITEBYTECODE"] = "1"  # Other tests compare this tree with the packages.
    assert_serves(install, python, user, sources, cubin)


def test_openssl_looks_for_nothing_in_the_builders_folder(install: Path) -> None:
    loader = {"LD_PRELOAD": install / "lib/cujit/libcrypto.so.3"}
    folders = run(BUILD_ENV / "bin/openssl", "version", "-d", "-e", "-m", env=loader).splitlines()
    assert [b'"/nonexistent/' in folder for folder in folders] == [True] * 3


def test_it_has_a_man_page_and_completion(install: Path) -> None:
    for file, words in {
        "man/man1/cujit.1": ["help", "--man"],
        "bash-completion/completions/cujit": ["completion", "bash"],
        "zsh/site-functions/_cujit": ["completion", "zsh"],
    }.items():
        assert (install / "share" / file).read_bytes() == run(install / "bin/cujit", *words)


def test_bundled_libraries_come_with_their_licences(install: Path) -> None:
    licenses = install / "share/cujit/licenses"
    for package in ("cli11", "libgrpc", "libseccomp", "libstdcxx", "openssl", "rocksdb"):
        assert f"{package} " in (licenses / "packages.txt").read_text()
        assert any((licenses / package).iterdir())


def test_the_conda_package_needs_no_python_and_has_the_tarballs_files(
    packages: Path,
    install: Path,
    user: dict[str, Word],
    sources: Path,
    cubin: bytes,
    tmp_path: Path,
) -> None:
    prefix = tmp_path / "env"
    micromamba(prefix, "create", *packages.glob("*.conda"))
    files = files_under(prefix)
    assert [name for name, content in files_under(install).items() if files[name] != content] == []
    assert run(prefix / "bin/cujit", *COMPILE, cwd=sources, env=user) == cubin
    run(prefix / "bin/cujit", "stop", env=user)
    micromamba(prefix, "remove", "cujit")
    assert not list(prefix.glob("*/cujit*"))


def test_the_conda_package_gives_an_environments_python_the_package_and_takes_it_back(
    packages: Path, user: dict[str, Word], sources: Path, cubin: bytes, tmp_path: Path
) -> None:
    prefix = tmp_path / "env"
    micromamba(prefix, "create")
    python = make_venv(prefix)  # Laid out like conda's Python, which would be a download.
    lend_dependencies(prefix)
    micromamba(prefix, "install", *packages.glob("*.conda"))
    assert_serves(prefix, python, user, sources, cubin)
    micromamba(prefix, "remove", "cujit")
    assert [*prefix.glob("*/*cujit*"), *site_packages(prefix).glob("cujit*")] == []
