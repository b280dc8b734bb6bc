"""The client under `cujit run`, and with a daemon or a home that misbehaves."""

import errno
import fcntl
import os
import shutil
import signal
import subprocess
import sys

import cujit
import pytest
from support import BIN, INCLUDER, SM90, command, kernel


def test_a_run_counts_and_records_its_compiles(start_daemon, tmp_path):
    daemon = start_daemon()
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/value.h").write_text("#define VALUE 3")
    options = "cujit.Options(arch='sm_90', include_path='inc')"
    script = f"import cujit\nfor _ in 1, 2: cujit.Client().compile({INCLUDER!r}, {options})"
    run = subprocess.run(
        [BIN / "cujit", "run", "--summary", "--record=saved", sys.executable, "-c", script],
        env=os.environ | {"CUJIT_DIR": str(daemon.folder)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stderr.startswith("cujit: 1 compiled, 1 hits, 0 joined, 0 compiled locally")
    assert "why they missed:\n  nvrtc put\n    the cache has nothing" in run.stderr
    shutil.rmtree(tmp_path / "inc")
    command(daemon.folder, "clear")
    warmed = command(daemon.folder, "warm", tmp_path / "saved")
    assert warmed == "1 compiled, 0 already cached, 0 failed\n"


def test_a_call_does_not_wait_for_ever_for_a_frozen_daemon(start_daemon, monkeypatch):
    monkeypatch.setattr("cujit._local_transport.LONGEST_SILENCE", 0.5)
    daemon = start_daemon()
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(cujit.ServiceError, match="has stopped answering"):
            cujit.Client(daemon.unix).compile(kernel(1), SM90)
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_a_home_with_no_locks_gives_way_to_the_temporary_folder(own_folder, tmp_path, monkeypatch):
    def flock(file, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.delenv("CUJIT_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    cujit.Client().compile(kernel(1), SM90)
    assert (tmp_path / f"cujit-{os.geteuid()}/local.sock").exists()
