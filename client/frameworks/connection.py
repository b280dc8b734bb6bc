"""One call on the daemon's local socket (proto/cujit/v1/local.proto)."""

from __future__ import annotations

import os
import socket
import struct
import subprocess
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .wire import parse

# In seconds. A daemon that is at work shows it at least twice a second.
_PATIENCE = 1.5
# How long one that has fallen silent is left alone, and how long until another is started.
_PAUSE = 30.0
_FAILURE = 100
# An attribute that marks an exception as the program's own, which has only passed through a wait.
FROM_SIGNAL_HANDLER = "_cujit_from_signal_handler"

# Under `cujit run --record`, CUJIT_SOCKET is a recorder's, which cannot pass a lease on.
_PATH = os.environ.get("CUJIT_DAEMON_SOCKET") or os.environ.get("CUJIT_SOCKET", "")
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
_silent_until = 0.0
_no_start_until = 0.0


class DaemonError(Exception):
    """The daemon is of no use for this call."""


def _close_inherited() -> None:
    # Kept open in a child, a connection would hide from the daemon that a lease's holder has died.
    for inherited in list(_sockets):
        inherited.close()


os.register_at_fork(after_in_child=_close_inherited)


@contextmanager
def _faults() -> Iterator[None]:
    """Turns the socket's errors into DaemonError, but not those of a program's signal handler."""
    global _silent_until
    try:
        yield
    except DaemonError:
        raise
    except Exception as error:
        if isinstance(error, BlockingIOError) or (
            isinstance(error, socket.timeout) and error.args == ("timed out",)
        ):
            _silent_until = time.monotonic() + _PAUSE
            raise DaemonError(f"the daemon at {_PATH} does not answer") from None
        if isinstance(error, OSError) and error.errno is not None:
            raise DaemonError(f"no daemon answers at {_PATH}: {error.strerror}") from None
        vars(error)[FROM_SIGNAL_HANDLER] = True
        raise


def _connect() -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    _sockets.add(connection)
    try:
        connection.settimeout(_PATIENCE)
        # Through its folder, since a socket's address has room for only 107 bytes.
        folder = os.open(os.path.dirname(_PATH) or ".", os.O_PATH)
        try:
            connection.connect(f"/proc/self/fd/{folder}/{os.path.basename(_PATH)}")
        finally:
            os.close(folder)
        _, user, _ = struct.unpack(
            "iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )
        # Anyone can take over a name in the temporary folder once it has been cleaned away.
        if user != os.geteuid() and _PATH.endswith(f"/cujit-{os.geteuid()}/local.sock"):
            raise DaemonError(f"the daemon at {_PATH} is another user's")
    except BaseException:
        connection.close()
        raise
    return connection


def _start_daemon() -> None:
    """Has `cujit start` replace the user's own daemon, if that is what has gone."""
    global _no_start_until
    starter = os.environ.get("CUJIT_STARTER")
    if starter and time.monotonic() >= _no_start_until:
        _no_start_until = time.monotonic() + _PAUSE
        environment = {**os.environ, "CUJIT_DIR": os.path.dirname(_PATH), "CUJIT_ADDRESS": ""}
        command = [starter, "start", "--timeout=5s"]
        subprocess.run(command, env=environment, input=b"", capture_output=True, check=False)


class Connection:
    """Its methods raise DaemonError. One thread at a time may use it."""

    def __init__(self) -> None:
        if time.monotonic() < _silent_until:
            raise DaemonError(f"the daemon at {_PATH} does not answer")
        with _faults():
            try:
                self._socket = _connect()
            except (FileNotFoundError, ConnectionRefusedError):
                _start_daemon()
                self._socket = _connect()

    def close(self) -> None:
        self._socket.close()

    def send(self, request: bytes) -> None:
        # A daemon that has closed the connection may have said why, so the caller reads on.
        with _faults(), suppress(ConnectionError):
            self._socket.sendall(struct.pack("<I", len(request)) + request, socket.MSG_NOSIGNAL)

    def receive(self, *path: int) -> dict[int, Any]:
        """The fields of the message that lies at those field numbers in the next response."""
        size = 0
        while size == 0:  # An empty frame only says that the daemon lives.
            (size,) = struct.unpack("<I", self._read(4))
        frame = self._read(size)
        with rubbish():
            fields = parse(frame)
            if _FAILURE in fields:
                raise DaemonError(parse(fields[_FAILURE])[2].decode(errors="replace"))
            for number in path:
                fields = parse(fields[number])
            return fields

    def _read(self, size: int) -> bytes:
        pieces = []
        while size > 0:
            with _faults():
                pieces.append(self._socket.recv(min(size, 1 << 20)))
            if not pieces[-1]:
                raise DaemonError(f"the daemon at {_PATH} has gone away")
            size -= len(pieces[-1])
        return b"".join(pieces)


@contextmanager
def rubbish() -> Iterator[None]:
    """Around the reading of a response, which may lack a field or have one of another type."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise DaemonError(f"the daemon at {_PATH} answers rubbish") from None
