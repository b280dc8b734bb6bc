"""Finds the user's own daemon, and starts it if it is not running."""

import fcntl
import os
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cujit._errors import ServiceError
from cujit._local_transport import Line, LocalTransport
from cujit._transport import Patience
from cujit._values import log_text

# Longer than a daemon that is on its way out may take to drain.
_START_SECONDS = 90
# After this, the client that has the start lock may itself be frozen.
_SECONDS_FOR_ANOTHER_START = 5
_LARGEST_LOG = 4 << 20
# The daemon serves other environments too, so it must not take on this one.
_WITHHELD = ("CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_PRELOAD")


def _program() -> str:
    if named := os.environ.get("CUJIT_DAEMON"):
        return named
    beside = shutil.which("cujitd", path=os.path.dirname(sys.executable or ""))
    if found := beside or shutil.which("cujitd"):
        return found
    # PATH may have only a link to the command.
    command = shutil.which("cujit")
    if found := command and shutil.which("cujitd", path=Path(command).resolve().parent):
        return found
    raise ServiceError(
        "no daemon is running, and cujitd is neither beside Python nor on PATH. Install cujit, set "
        "CUJIT_DAEMON to its cujitd, or set CUJIT_ADDRESS to a daemon that is running."
    )


def _spawn(folder: Path, log: BinaryIO, reporter: int) -> subprocess.Popen[bytes]:
    command = [_program(), "--dir", str(folder), "--detach", f"--ready-fd={reporter}"]
    if not os.environ.get("CUJIT_IDLE_TIMEOUT"):
        command.append("--idle-timeout=15m")
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(name):
            command.append(f"--fallback-toolkit={home}")
    environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[reporter],
            env=environment | {"CUJIT_AUTOMATIC": "1"},
            start_new_session=True,
        )
    except OSError as error:
        raise ServiceError(f"cannot start {command[0]}: {error.strerror}") from None


def _open_log(folder: Path) -> BinaryIO:
    path = folder / "cujitd.log"
    with suppress(OSError):
        if path.stat().st_size > _LARGEST_LOG:
            path.rename(f"{path}.old")
    try:
        return open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))
    except OSError:
        return open(os.devnull, "a+b")


def _start(folder: Path, patience: Patience, give_up: float) -> None:
    """Returns once a daemon is starting or running, this one or another."""
    with ExitStack() as stack:
        log = stack.enter_context(_open_log(folder))
        log_start = log.tell()
        reports, reporter = os.pipe()
        stack.callback(os.close, reports)
        try:
            process = _spawn(folder, log, reporter)
        finally:
            os.close(reporter)
        status = process.wait()  # It detaches at once.
        waiter = select.poll()
        waiter.register(reports, select.POLLIN)
        while not waiter.poll(50):
            patience.left()
            if time.monotonic() > give_up:
                return
        report = os.read(reports, 1 << 16)
        if report not in (b"ready", b"taken"):
            log.seek(log_start)
            reason = log_text(report or log.read()).strip() or f"exit status {status}"
            raise ServiceError(f"cujitd did not start: {reason}")


@contextmanager
def _start_lock(folder: Path) -> Iterator[bool]:
    """Says whether to start a daemon. This only spares needless starts: the daemon has its own."""
    with ExitStack() as stack:
        our_turn = True
        try:
            lock = os.open(folder / "start.lock", os.O_RDWR | os.O_CREAT, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Closing would not release it, should another thread fork meanwhile.
            stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
        except OSError as error:
            our_turn = not isinstance(error, BlockingIOError)
        yield our_turn


def _reach(folder: Path) -> LocalTransport | None:
    path = str(folder / "local.sock")
    try:
        line = Line(path)
    except ServiceError:
        return None
    if not line.peer.same_user:
        line.close()
        raise ServiceError(
            f"the daemon in {folder} is another user's. Set CUJIT_DIR to a private folder, or "
            "CUJIT_ADDRESS if that daemon is the one you want.",
            "PERMISSION_DENIED",
        )
    return LocalTransport(line, path)


def reach_or_start(folder: Path, patience: Patience) -> LocalTransport:
    start = time.monotonic()
    give_up = start + _START_SECONDS
    pause = 0.002
    while (transport := _reach(folder)) is None:
        if time.monotonic() > give_up:
            raise ServiceError(
                f"a cujitd holds {folder}/cujitd.lock but does not answer. See {folder}/cujitd.log",
                "UNAVAILABLE",
            )
        with _start_lock(folder) as our_turn:
            if our_turn or time.monotonic() > start + _SECONDS_FOR_ANOTHER_START:
                if transport := _reach(folder):
                    break
                _start(folder, patience, give_up)
        time.sleep(min(pause, patience.left() or pause))
        pause = min(pause * 2, 0.25)
    return transport
