"""Look up, lease and hand in (proto/cujit/v1/files.proto), for outcomes of one output each."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .connection import Connection, DaemonError, rubbish
from .wire import field, fields_of, parse

# Raise it when these entries come to mean something else, or may have been wrong.
_RECIPE = b"frameworks 1"
_RENEWAL_SECONDS = 1
_COMPILE_WITH_FILES = 1
# For `cujit run --export`.
_RUN = field(101, os.environb.get(b"CUJIT_RUN", b""))


class Found(NamedTuple):
    # Empty if the holder whom this call waited for has handed in nothing.
    data: bytes
    joined: bool


class About(NamedTuple):
    """What people are told of a key: a cujit.v1.Description. No hit depends on it."""

    name: str
    # What the key stands for, by name.
    source: Mapping[str, object] = {}
    options: Mapping[str, object] = {}
    toolkit: Mapping[str, object] = {}

    def encode(self, seconds: float = 0) -> bytes:
        kinds = {2: self.source, 4: self.options, 5: self.toolkit}  # As in cujit.v1.MissReason.
        parts = [
            field(2, field(1, kind), field(2, _text(name)), field(3, _text(value)))
            for kind, values in kinds.items()
            for name, value in values.items()
        ]
        return field(8, field(1, _text(self.name)), *parts, field(3, float(seconds)))


def _text(value: object) -> bytes:
    return str(value).encode(errors="replace")


def _hand_in(*fields: bytes) -> bytes:
    return field(_COMPILE_WITH_FILES, field(6, b"", *fields))


class Lease:
    """Others wait until it is ended, by one of its methods or by the end of this process."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._ended = threading.Event()
        self._renewals: threading.Thread | None = None
        # Known once it has ended.
        self.miss_reasons: list[str] = []

    def keep(self) -> None:
        """Renews it from now on."""

        def renew() -> None:
            with suppress(DaemonError):
                while not self._ended.wait(_RENEWAL_SECONDS):
                    self._connection.send(_hand_in())

        thread = threading.Thread(target=renew, name="cujit lease", daemon=True)
        thread.start()
        self._renewals = thread

    def hand_in(self, data: bytes) -> None:
        output = field(4, field(1, b"value"), field(2, data))
        self._end(field(2, output))

    def release(self, error: bytes = b"") -> None:
        """Frees all who wait, with an outcome that is empty and is not stored."""
        with suppress(DaemonError):
            self._end(field(2, field(2, error)), field(3, True))

    def _end(self, *fields: bytes) -> None:
        try:
            self._ended.set()
            if self._renewals is not None:
                self._renewals.join()
            self._connection.send(_hand_in(*fields))
            looked_up = self._connection.receive(_COMPILE_WITH_FILES)
            with rubbish():
                self.miss_reasons = [
                    text.decode(errors="replace")
                    for number, text in fields_of(looked_up[5])
                    if number == 6
                ]
        finally:
            self._connection.close()


def look_up(tool: str, key: bytes, *, counted: bool, about: bytes = b"") -> Found | Lease:
    """Waits while another process holds the lease. `about` is an encoded About. Raises DaemonError."""
    action = field(1, field(1, tool.encode()), field(2, _RECIPE), field(3, key))
    connection = Connection()
    lease = None
    try:
        connection.send(
            field(_COMPILE_WITH_FILES, field(5, action, field(3, not counted)), about) + _RUN
        )
        response = connection.receive(_COMPILE_WITH_FILES)
        if 4 in response:
            return (lease := Lease(connection))
        with rubbish():
            looked_up = parse(response[5])
            output = parse(parse(looked_up[1]).get(4, b""))
            return Found(b"" + output.get(2, b""), joined=looked_up[2] == 3)
    finally:
        if lease is None:
            connection.close()
