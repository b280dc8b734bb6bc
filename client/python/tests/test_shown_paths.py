"""Holds this client to tests/data/shown_paths.txt, which explains its own format."""

from pathlib import Path

import pytest
from cujit._api import v1
from cujit._disk import answer_from_disk
from google.protobuf import text_format
from support import eventually

LINES = [
    line.partition(" ")[::2]
    for line in (Path(__file__).parents[3] / "tests/data/shown_paths.txt").read_text().splitlines()
    if line and not line.startswith("#")
]
REFUSED = v1.File(type="FILE_TYPE_REFUSED").type


def cases():
    for keyword, rest in LINES:
        if keyword == "request":
            request = rest
        elif keyword not in ("file", "link"):
            shown = {"shown": True, "refused": False}[keyword]
            yield from ((request, path, shown) for path in rest.split())


def expand(text, root):
    deep, long = "/".join("d" * 1500), "/".join("." * 2100)
    return text.replace("$ROOT", str(root)).replace("$DEEP", deep).replace("$LONG", long)


def ask(request, path, stranger):
    return answer_from_disk(v1.FileQuery(paths=[path]), request, stranger).files[0]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shown")
    for keyword, rest in LINES:
        if keyword == "file":
            newest_file = folder / rest
            newest_file.parent.mkdir(parents=True, exist_ok=True)
            newest_file.write_text(rest)
        elif keyword == "link":
            name, target = expand(rest, folder).split()
            (folder / name).symlink_to(target)
    # A file gets a stamp only once it is some seconds old.
    eventually(lambda: ask(v1.CompileRequest(), bytes(newest_file), stranger=False).stamp)
    return folder


@pytest.mark.parametrize(("text", "path", "shown"), list(cases()))
def test_a_stranger_is_shown_exactly_the_paths_of_the_shared_cases(root, text, path, shown):
    request = v1.CompileRequest(working_directory=bytes(root / "work"))
    text_format.Merge(expand(text, root), request)
    path = expand(path, root).encode()
    truth, told = ask(request, path, stranger=False), ask(request, path, stranger=True)
    assert (told.type != REFUSED) == shown
    assert (told.type, told.data) == ((truth.type, truth.data) if shown else (REFUSED, b""))
    # A daemon can also ask whether a path has changed, and the same rule covers that.
    query = v1.FileQuery(known_paths=[path], known_stamps=[truth.stamp])
    unchanged = not answer_from_disk(query, request, stranger=True).changed
    assert unchanged == (shown and truth.stamp != 0)
