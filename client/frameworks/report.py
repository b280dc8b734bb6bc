"""Tells `cujit run --summary` and `cujit stats` what was served, and why something was not."""

from __future__ import annotations

import enum
import os
from contextlib import closing, suppress

from .connection import Connection, DaemonError
from .wire import field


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


def _log(line: str) -> None:
    """client/common/run_log.h describes the file."""
    if path := os.environ.get("CUJIT_RUN_LOG"):
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as log:
            log.write(f"{' '.join(line.split())}\n".encode(errors="replace"))


def log_compile(outcome: str, spent: float, saved: float = 0) -> None:
    _log(f"{outcome} {spent * 1e6:.0f} {max(0, saved) * 1e6:.0f}")


def report(tool: str, declined: Declined) -> None:
    _log(f"note {tool} was not served: {declined}")
    if declined.reason != Reason.DAEMON_ABSENT:
        with suppress(DaemonError), closing(Connection()) as connection:
            connection.send(field(11, field(1, field(declined.reason, 1))))  # report_fallbacks
            connection.receive()
