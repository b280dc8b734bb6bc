"""What cujit keeps under one of a framework's keys.

The daemon never replaces an outcome, but a framework may have no use for a value: its guards fail,
or a part of it has been evicted. So a key has numbered slots, and a new value takes the first free
one. A large value is kept in parts, each an outcome of its own.
"""

from __future__ import annotations

import hashlib
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .connection import DaemonError
from .look_up import About, Found, Lease, look_up
from .report import Declined, Reason, log_event

_MOST_SLOTS = 32
_PART_SIZE = 4 << 20
# Before a value's first part: the SHA-256 of its key and itself, its size, and the seconds it took.
_HEAD = struct.Struct("<32sQd")


@contextmanager
def _needs_daemon() -> Iterator[None]:
    try:
        yield
    except DaemonError as error:
        raise Declined(Reason.DAEMON_ABSENT, str(error)) from None


class Entry:
    """For one thread. Its methods raise Declined, apart from `release`."""

    def __init__(self, tool: str, about: About, *key: object) -> None:
        self._tool = tool
        self._about = about
        self._key = hashlib.sha256(ascii(key).encode()).digest()
        self._start = time.monotonic()
        # When the framework began its own work.
        self._missed_at = self._start
        self._miss_reasons: list[str] = []
        # The outcome of the last value that was read, and the seconds that it took to make.
        self._last_hit = "", 0.0
        self._slot = 0
        self._lease: Lease | None = None

    def values(self, *, hold: bool) -> Iterator[bytes]:
        """Each value in turn. Going past the last is a miss.

        With `hold`, others then wait until this process calls `hand_in` or `release`.
        """
        with _needs_daemon():
            while self._slot < _MOST_SLOTS:
                about = self._about.encode()
                found = look_up(self._tool, self._slot_key(), counted=True, about=about)
                if isinstance(found, Lease) and hold:
                    self._lease = found
                    found.keep()
                elif isinstance(found, Lease):
                    found.release()
                    self._miss_reasons = found.miss_reasons
                if isinstance(found, Lease) or not found.data:
                    self._missed_at = time.monotonic()
                    return
                self._slot += 1
                if (value := self._read(found)) is not None:
                    yield value
        raise Declined(Reason.UNUSUAL_CALL, f"none of the {_MOST_SLOTS} values of a key was of use")

    def taken(self) -> None:
        """The framework has used the last value, which only now counts as a hit."""
        self._log(*self._last_hit)

    def hand_in(self, value: bytes, *, timed: bool = True) -> None:
        """With `timed`, a hit saves the time that has passed since the miss."""
        if not timed:
            self._start = self._missed_at = time.monotonic()
        seconds = time.monotonic() - self._missed_at
        digest = self._digest(value)
        first = _HEAD.pack(digest, len(value), seconds) + value[:_PART_SIZE]
        with _needs_daemon():
            for at in range(_PART_SIZE, len(value), _PART_SIZE):
                about = About(f"{self._about.name} (part)").encode()
                self._put(b"%s %d" % (digest, at), value[at : at + _PART_SIZE], about)
            if not self._hand_in_under_lease(first):
                self._put(self._slot_key(), first, self._about.encode(max(seconds, 1e-6)))
        self._log("miss", seconds)

    def release(self, *, failed: bool = False) -> None:
        lease, self._lease = self._lease, None
        if lease is not None:
            seconds = time.monotonic() - self._missed_at
            lease.release(b"the compile failed" if failed else b"")
            self._miss_reasons = lease.miss_reasons
            self._log("miss", seconds, "the compile failed" if failed else "")

    def give_up(self, why: str) -> None:
        """For a miss with no lease, whose value will not come. Its time is not known."""
        self._start = time.monotonic()
        self._log("miss", 0, why)

    def _hand_in_under_lease(self, first: bytes) -> bool:
        lease, self._lease = self._lease, None
        if lease is None:
            return False
        # It has ended if the compiler kept the renewing thread from running for long.
        with suppress(DaemonError):
            lease.hand_in(first)
            self._miss_reasons = lease.miss_reasons
            return True
        return False

    def _log(self, outcome: str, seconds_without: float, problem: str = "") -> None:
        spent = time.monotonic() - self._start
        log_event(
            outcome,
            self._tool,
            self._about.name,
            spent=spent,
            saved=seconds_without - spent,
            problem=problem,
            reasons=self._miss_reasons,
        )

    def _slot_key(self) -> bytes:
        return b"%s %d" % (self._key, self._slot)

    def _digest(self, value: bytes) -> bytes:
        digest = hashlib.sha256(self._key)
        digest.update(value)
        return digest.digest()

    def _put(self, key: bytes, data: bytes, about: bytes) -> None:
        # A process that only looks has the lease for a moment, and hands in nothing.
        for _ in range(3):
            found = look_up(self._tool, key, counted=False, about=about)
            if isinstance(found, Lease):
                return found.hand_in(data)
            if found.data:
                return None

    def _read(self, found: Found) -> bytes | None:
        """None if a part has been evicted."""
        digest, size, seconds = _HEAD.unpack_from(found.data.ljust(_HEAD.size))
        parts = [found.data[_HEAD.size :]]
        while (at := len(parts) * _PART_SIZE) < size and len(parts[-1]) == _PART_SIZE:
            part = look_up(self._tool, b"%s %d" % (digest, at), counted=False)
            if isinstance(part, Lease):
                part.release()
            if isinstance(part, Lease) or not part.data:
                return None
            parts.append(part.data)
        value = b"".join(parts)
        if self._digest(value) != digest:
            raise DaemonError("the daemon answers with a value that is damaged")
        self._last_hit = "joined" if found.joined else "hit", seconds
        return value
