"""deploy/manylinux.py, on a small libstdc++ whose one function has two definitions."""

from pathlib import Path

from commands import BUILD_ENV, TRIPLE, Outcome, attempt, output_of, run

GCC = BUILD_ENV / f"bin/{TRIPLE}-gcc"
LIBRARY = """
int base(void) { return 0; }
int old_f(void) { return 1; }
int new_f(void) { return 2; }
__asm__(".symver old_f, f@OLD");
__asm__(".symver new_f, f@@GLIBCXX_3.4.30");
"""
VERSIONS = "GLIBCXX_3.4 { base; }; GLIBCXX_3.4.11 {}; GLIBCXX_3.4.30 {};"


def convert(install: Path, old_version: str, expression: str = "base() + f()") -> Outcome:
    """Converts an install whose program exits with the expression's value."""
    library = install / "lib/cujit/libstdc++.so.6"
    library.parent.mkdir(parents=True)
    (install / "library.c").write_text(LIBRARY.replace("OLD", old_version))
    (install / "versions").write_text(VERSIONS)
    (install / "main.c").write_text(f"int base(), f(); int main() {{ return {expression}; }}")
    flags = ["-shared", "-fPIC", f"-Wl,--version-script=versions,-soname,{library.name}"]
    run(GCC, *flags, "library.c", "-o", library, cwd=install)
    run(GCC, "main.c", library, "-o", "program", cwd=install)
    patchelf = BUILD_ENV / "bin/patchelf"
    run(patchelf, "--set-rpath", library.parent, install / "program")
    assert attempt(install / "program").returncode == 2
    tools = [patchelf, BUILD_ENV / f"bin/{TRIPLE}-nm"]
    return attempt(BUILD_ENV / "bin/python", "deploy/manylinux.py", *tools, install)


def test_without_the_version_a_program_calls_the_same_definition(tmp_path: Path) -> None:
    output_of(convert(tmp_path, "GLIBCXX_3.4.11"))
    required = run(BUILD_ENV / f"bin/{TRIPLE}-readelf", "--version-info", tmp_path / "program")
    assert b"libstdc++-cujit.so.6" in required and b"GLIBCXX_3.4.30" not in required
    assert attempt(tmp_path / "program").returncode == 2


def test_it_refuses_where_the_loader_would_take_the_old_definition(tmp_path: Path) -> None:
    refusal = convert(tmp_path, "GLIBCXX_3.4")
    assert refusal.returncode == 1
    assert b"f@GLIBCXX_3.4.30 would be another symbol" in refusal.stderr


def test_it_refuses_a_file_that_would_be_left_with_no_version(tmp_path: Path) -> None:
    refusal = convert(tmp_path, "GLIBCXX_3.4.11", "f()")
    assert refusal.returncode == 1
    assert b"requires only new versions" in refusal.stderr
