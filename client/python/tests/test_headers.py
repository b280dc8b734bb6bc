"""The client's own headers, and what a stranger's daemon may see of them."""

import os
import time
from dataclasses import replace

import cujit
import pytest
from support import INCLUDER, SM90, eventually, kernel


def ptx_of(client, source=INCLUDER, headers=None, **options):
    return client.compile(source, replace(SM90, **options), output="ptx", headers=headers).binary


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, with include/value.h and private/secret.h beside it."""
    for folder in ("work", "include", "private"):
        (tmp_path / folder).mkdir()
    (tmp_path / "include/value.h").write_text("#define VALUE 1111\n")
    (tmp_path / "private/secret.h").write_text("#define VALUE 7777\n")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path


def test_a_header_in_memory_wins_over_a_file(address, project):
    headers = {"value.h": "#define VALUE 2222"}
    assert b"2222" in ptx_of(cujit.Client(address), headers=headers, include_path="../include")


def test_the_toolkits_headers_need_no_include_path(client):
    assert b"put" in ptx_of(client, f"#include <vector_types.h>\n{kernel(0)}")


def test_an_edit_or_a_new_earlier_header_is_never_a_stale_hit(address, project):
    client = cujit.Client(address)
    folders = [project / "later", project / "include"]
    assert b"1111" in ptx_of(client, include_path=folders)
    (project / "include/value.h").write_text("#define VALUE 3333\n")
    assert b"3333" in ptx_of(client, include_path=folders)
    (project / "later").mkdir()
    (project / "later/value.h").write_text("#define VALUE 4444\n")
    assert b"4444" in ptx_of(client, include_path=folders)


def test_a_settled_header_is_sent_once_and_again_after_a_disguised_edit(client, daemon, project):
    header = project / "include/value.h"
    before = header.stat()
    eventually(lambda: time.time() > before.st_ctime + 2.1)
    ptx_of(client, include_path=header.parent)
    sent = daemon.stats()["header_bytes"]
    assert b"1111" in ptx_of(client, include_path=header.parent)
    assert daemon.stats()["header_bytes"] == sent

    header.write_text("#define VALUE 5555\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"5555" in ptx_of(client, include_path=header.parent)


def test_relative_paths_follow_the_working_directory(client, project, monkeypatch):
    (project / "private/value.h").write_text("#define VALUE 6666\n")
    for folder, value in [("include", b"1111"), ("private", b"6666")]:
        monkeypatch.chdir(project / folder)
        assert value in ptx_of(client, include_path=".")


def test_pragma_once_knows_a_file_by_two_names(client, project):
    (project / "work/once.h").write_text("#pragma once\nstruct Once {};\n")
    (project / "work/link.h").symlink_to("once.h")
    assert b"put" in ptx_of(client, f'#include "once.h"\n#include "link.h"\n{kernel(0)}')


def test_a_pipe_is_refused_and_not_waited_for(client, project):
    os.mkfifo(project / "work/value.h")
    with pytest.raises(cujit.CompileError, match="pipe or a device"):
        ptx_of(client)


def test_names_in_deleted_folders_share_an_entry(client, tmp_path):
    first, second = (
        client.compile(kernel(7), replace(SM90, name=tmp_path / gone / "k.cu", lineinfo=True))
        for gone in ("one", "two")
    )
    assert (first.cache, second.cache) == ("miss", "hit")
    assert second.name == str(tmp_path / "two/k.cu")


def test_the_users_own_daemon_sees_any_file(client, project):
    assert b"7777" in ptx_of(
        client, f'#include "{project}/private/secret.h"\nint __device__ v = VALUE;'
    )


@pytest.fixture(params=["over TCP", "of another user"])
def stranger(request, daemon, client, monkeypatch):
    client.capabilities()  # The user's own client connects while the user is still the same.
    if request.param == "over TCP":
        return cujit.Client(daemon.tcp)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    return cujit.Client(daemon.unix)


@pytest.mark.parametrize(
    "options",
    [
        {"include_path": "../include"},
        {"extra_flags": "-I../include"},
        {"extra_flags": "--include-path=../include"},
    ],
    ids=str,
)
def test_a_stranger_sees_the_include_folders(stranger, project, options):
    assert b"1111" in ptx_of(stranger, **options)


def test_a_stranger_sees_the_sources_folder(stranger, project):
    assert b"1111" in ptx_of(stranger, name=project / "include/main.cu")


@pytest.mark.parametrize("spelling", ["{}/private/secret.h", "../private/secret.h", "link.h"])
def test_a_stranger_is_refused_other_files_by_name(stranger, client, project, spelling):
    (project / "include/link.h").symlink_to("../private/secret.h")
    source = INCLUDER.replace("value.h", spelling.format(project))
    # Not even as a hit.
    assert b"7777" in ptx_of(client, source, include_path="../include")
    with pytest.raises(cujit.CompileError, match=r"(secret|link)\.h.*outside the include folders"):
        ptx_of(stranger, source, include_path="../include")
