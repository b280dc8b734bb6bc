"""The README's commands, as it prints them, and the manual's links."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from commands import BUILD_ENV, PATH, Word, attempt, output_of, run
from containers import Json

# Bazel links to the file in the checkout, where all that the manual links to can be found.
README = Path("README.md").resolve()
PAGES = [README, *sorted(README.parent.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^ *```.*?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)

INSTALL = 'pip install ".[cu13]"'
# Each of these needs a whole build, so something else in CI runs it.
RUN_ELSEWHERE = {
    INSTALL: "online_installs.py",
    "./bazelw test //...": ".ci/run",
}
EXAMPLE = "cujit run --summary -- python examples/kernels.py"
KERNELS = 8


def commands_in(markdown: str) -> list[str]:
    """Every line of every code block, without its comment."""
    lines = "".join(CODE_BLOCK.findall(markdown)).splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]


class Reader:
    """Someone in a clone, whose active virtual environment has cujit and an NVRTC from pip."""

    def __init__(self, clone: Path, variables: dict[str, Word]) -> None:
        self.clone = clone
        self.variables = variables

    def enter(self, command: str) -> tuple[str, str]:
        """Returns the standard output and error of a command that must succeed."""
        outcome = attempt(*shlex.split(command), cwd=self.clone, env=self.variables)
        return output_of(outcome).decode(), outcome.stderr.decode()

    def stats(self) -> Json:
        return dict(json.loads(self.enter("cujit stats --json")[0]))


@pytest.fixture
def reader(packages: Path, tmp_path: Path) -> Iterator[Reader]:
    venv, clone, home = tmp_path / "venv", tmp_path / "clone", tmp_path / "home"
    python = BUILD_ENV / "bin/python"
    (wheel,) = packages.glob("*.whl")
    run(python, "-m", "venv", "--without-pip", venv)
    pip: list[Word] = [python, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    # Stands for the extra cu13, which the test cannot download.
    (site,) = venv.glob("lib/python*/site-packages")
    (site / "nvidia").symlink_to(
        Path(os.environ["CUJIT_TEST_TOOLKITS"]) / "pip-13.5/lib/python3.11/site-packages/nvidia"
    )

    home.mkdir()
    (clone / "examples").mkdir(parents=True)
    shutil.copy("examples/kernels.py", clone / "examples")
    # The reader's own program. Its kernels must differ from the example's, which is to miss.
    program = Path("examples/kernels.py").read_text().replace("sinf", "cosf")
    (clone / "train.py").write_text(program)

    variables: dict[str, Word] = {
        "PATH": f"{venv}/bin:{PATH}",
        "VIRTUAL_ENV": venv,
        "HOME": home,
        "CUJIT_DRIVER": "none",
    }
    yield Reader(clone, variables)
    attempt(venv / "bin/cujit", "stop", env=variables)


def test_the_readmes_commands_do_what_it_says(reader: Reader) -> None:
    commands = commands_in(README.read_text())
    assert set(RUN_ELSEWHERE) <= set(commands)
    remaining = (command for command in commands if command not in RUN_ELSEWHERE)

    def enter_next(expected: str) -> tuple[str, str]:
        command = next(remaining, None)
        assert command == expected, "the README has changed: check what its command does here"
        return reader.enter(command)

    def counts() -> tuple[int, int]:
        stats = reader.stats()
        return stats["compiles"], stats["hits"]

    printed, _ = enter_next("cujit run -- python train.py")
    assert printed.startswith(f"{KERNELS} kernels")
    assert counts() == (KERNELS, 0)

    compiled, summary = enter_next(EXAMPLE)
    assert "cujit" in summary
    assert counts() == (2 * KERNELS, 0)

    served, _ = enter_next(EXAMPLE)
    assert counts() == (2 * KERNELS, KERNELS)
    direct, _ = reader.enter("python examples/kernels.py")
    assert len({text.partition("checksum ")[2] for text in (compiled, served, direct)}) == 1

    assert f"{KERNELS} hits" in enter_next("cujit stats")[0]
    assert re.search(r"^NVRTC +ok .*13\.5", enter_next("cujit doctor")[0], re.MULTILINE)
    daemon = reader.stats()["daemon"]["pid"]
    assert f"pid {daemon}" in "".join(enter_next("cujit stop"))

    assert list(remaining) == [], "the README has commands that nothing runs"


def prose_of(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield Path(os.path.normpath(page.parent / name)) if name else page, anchor


def test_every_link_in_the_manual_resolves() -> None:
    broken = [
        f"{page}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page() -> None:
    linked = {target for target, _ in links_of(README) if target.suffix == ".md"}
    assert linked == set(PAGES) - {README}
