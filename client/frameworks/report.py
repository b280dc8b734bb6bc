"""Tells `cujit run --summary` and `cujit stats` what was served, and why something was not."""

from __future__ import annotations

import enum
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from .connection import Connection, DaemonError
from .wire import field

_ESCAPES = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n"})


class Reason(enum.IntEnum):
    """The field numbers of cujit.v1.Fallbacks."""

    DAEMON_ABSENT = 1
    ENVIRONMENT = 7
    UNUSUAL_CALL = 8


class Declined(Exception):
    """The framework does this work without cujit."""

    def __init__(self, reason: Reason, why: str) -> None:
        super().__init__(why)
        self.reason = reason


def log_event(
    outcome: str,
    tool: str,
    name: str = "",
    *,
    spent: float = 0,
    saved: float = 0,
    problem: str = "",
    reasons: Sequence[str] = (),
) -> None:
    """client/common/run_log.h describes the file."""
    if not (path := os.environ.get("CUJIT_RUN_LOG")):
        return
    times = f"{outcome} {spent * 1e6:.0f} {saved * 1e6:.0f}", time.monotonic_ns() // 1000, 0
    process = (
        os.getpid(),
        os.getppid(),
        threading.get_native_id(),
        os.path.basename(sys.executable or ""),
    )
    fields = *times, *process, tool, name, problem, *reasons
    line = "\t".join(str(one).translate(_ESCAPES) for one in fields) + "\n"
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as log:
        log.write(line.encode(errors="replace"))


def report(tool: str, declined: Declined) -> None:
    log_event("declined", tool, problem=str(declined))
    if declined.reason != Reason.DAEMON_ABSENT:
        with suppress(DaemonError), closing(Connection()) as connection:
            connection.send(field(11, field(1, field(declined.reason, 1))))  # report_fallbacks
            connection.receive()
