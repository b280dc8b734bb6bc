"""This process's files, as it shows them to a daemon. files.proto describes the conversation."""

import errno
import hashlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cujit._api import Message, v1

_LARGEST_FILE = 128 << 20
# Two writes close together can leave the same times, so they vouch only for an older file.
_NANOSECONDS_TO_SETTLE = 2 * 10**9
_PATH_MAX = 4096
_ABSENT_STAMP = 2
_MEANS_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
_OPEN_FLAGS = os.O_RDONLY | os.O_NONBLOCK


def folder_is_absent(name: bytes) -> bool:
    """Whether a program's name has a folder that does not exist.

    The daemon is told so, or a program named after a deleted temporary folder would never hit.
    """
    try:
        os.stat(os.path.dirname(name) or b"/")
    except FileNotFoundError:
        return True
    except (OSError, ValueError):
        pass  # The compile reports it, if it matters.
    return False


def _paths_in(flags: Sequence[bytes]) -> Iterator[bytes]:
    """The include folders and pre-included files that these NVRTC flags name."""
    for index, flag in enumerate(flags):
        for name in (b"-I", b"--include-path", b"-include", b"--pre-include"):
            if flag == name:
                yield from flags[index + 1 : index + 2]
            elif flag.startswith(name if name == b"-I" else name + b"="):
                yield flag.removeprefix(name).lstrip(b"= ")


def _roots_of(request: Message) -> Iterator[bytes]:
    """What a compile may show to a daemon that is not the user's own.

    The C++ client has the same rule, and tests/data/shown_paths.txt holds both to it.
    """
    yield b"."
    yield from (os.path.dirname(given.name) for given in request.inputs)
    yield os.path.dirname(request.options.name)
    yield from request.options.include_path
    yield from request.options.pre_include
    yield from _paths_in(request.options.extra_flags)
    yield from _paths_in(request.verbatim.flags)


def _stamp_of(info: os.stat_result) -> int:
    facts: tuple[int, ...] = (os.geteuid(), info.st_dev, info.st_ino, stat.S_IFMT(info.st_mode))
    # All that matters of a folder is which one it is.
    if stat.S_ISREG(info.st_mode):
        facts += (info.st_size, info.st_mtime_ns, info.st_ctime_ns)
    return int.from_bytes(hashlib.blake2b(b"%a" % (facts,), digest_size=8).digest(), "little") | 1


def _refused(reason: str) -> Message:
    return v1.File(type="FILE_TYPE_REFUSED", reason=reason.encode())


def _read_regular(path: bytes) -> Message:
    with open(os.open(path, _OPEN_FLAGS), "rb") as file:
        info = os.fstat(file.fileno())
        settled = info.st_ctime_ns + _NANOSECONDS_TO_SETTLE < time.time_ns()
        if info.st_size > _LARGEST_FILE:
            return _refused("it is larger than the limit of 128 MiB")
        data = file.read()
    # The files of /proc change with no trace, and lie about their size.
    stamp = _stamp_of(info) if settled and len(data) == info.st_size else 0
    return v1.File(
        type="FILE_TYPE_REGULAR", data=data, device=info.st_dev, inode=info.st_ino, stamp=stamp
    )


class _Place(NamedTuple):
    # With links resolved as far as it exists. Empty if that cannot be done.
    real: bytes
    absent: bool = False


class _Disk:
    """For one answer only, since it remembers what it has found of folders."""

    def __init__(self, request: Message, stranger: bool) -> None:
        self._start: bytes = request.working_directory
        self._places: dict[bytes, _Place] = {}
        self._roots: tuple[bytes, ...] | None = None
        if stranger:
            reals = (self._resolve(root).real for root in _roots_of(request) if b"\0" not in root)
            self._roots = tuple(real.rstrip(b"/") + b"/" for real in reals if real)

    def _full(self, path: bytes) -> bytes:
        return path if path.startswith(b"/") or not self._start else self._start + b"/" + path

    def _real(self, path: bytes) -> _Place:
        try:
            os.stat(self._full(path))  # realpath alone would follow a link through "file/..".
            return _Place(os.path.realpath(self._full(path), strict=True))
        except OSError:
            return _Place(b"")

    def _resolve(self, path: bytes) -> _Place:
        """One lstat for each folder, however many paths lead through it."""
        if len(path) >= _PATH_MAX:
            return _Place(b"")
        # A loop, since a path can have more folders than Python allows nested calls.
        unresolved = []
        while path not in self._places and path.strip(b"/"):
            unresolved.append(path)
            path = os.path.dirname(path)
        if path not in self._places:
            self._places[path] = self._real(path or b".")
        place = self._places[path]
        for step in reversed(unresolved):
            place = self._places[step] = self._step_to(step, place)
        return place

    def _step_to(self, path: bytes, folder: _Place) -> _Place:
        real, absent = folder
        name = os.path.basename(path)
        is_link = False
        if not absent:
            try:
                is_link = stat.S_ISLNK(os.lstat(self._full(path)).st_mode)
            except OSError as error:
                absent = error.errno in _MEANS_ABSENT
        if not absent and (is_link or name == b".."):
            return self._real(path)
        if real and name not in (b"", b".", b".."):
            real = os.path.join(real, name)
        return _Place(real, absent)

    def _may_show(self, path: bytes) -> bool:
        if self._roots is None:
            return True
        real = self._resolve(path).real
        return bool(real) and (real + b"/").startswith(self._roots)

    def read(self, path: bytes) -> Message:
        if b"\0" in path:
            return _refused("it has a NUL byte")
        if path == b"/dev/null":
            return v1.File(type="FILE_TYPE_REGULAR")
        if not self._may_show(path):
            return _refused(
                "the daemon is not this user's own, and the path is outside the include folders. "
                "Add its folder to include_path."
            )
        try:
            info = os.stat(self._full(path))
            if stat.S_ISREG(info.st_mode):
                return _read_regular(self._full(path))
        except OSError as error:
            if error.errno in _MEANS_ABSENT:
                return v1.File(type="FILE_TYPE_ABSENT", stamp=_ABSENT_STAMP)
            if error.errno == errno.EACCES:
                return v1.File(type="FILE_TYPE_UNREADABLE")
            return _refused(f"it cannot be read: {error.strerror}")
        if not stat.S_ISDIR(info.st_mode):
            return _refused("it is a pipe or a device, not a file")
        return v1.File(
            type="FILE_TYPE_DIRECTORY", device=info.st_dev, inode=info.st_ino, stamp=_stamp_of(info)
        )

    def unchanged(self, path: bytes, stamp: int) -> bool:
        """Whether `read` would give what it gave with that stamp."""
        if b"\0" in path or not self._may_show(path):
            return False
        # Most look-ups fail, and most of those in a folder that does not exist.
        if stamp == _ABSENT_STAMP and self._resolve(path.rpartition(b"/")[0]).absent:
            return True
        try:
            info = os.stat(self._full(path))
            if stat.S_ISREG(info.st_mode):
                # A network file system looks at the server again only when a file is opened.
                descriptor = os.open(self._full(path), _OPEN_FLAGS)
                try:
                    info = os.fstat(descriptor)
                finally:
                    os.close(descriptor)
        except OSError as error:
            return error.errno in _MEANS_ABSENT and stamp == _ABSENT_STAMP
        return _stamp_of(info) == stamp


def answer_from_disk(query: Message, request: Message, stranger: bool) -> Message:
    """The FileAnswer to a FileQuery that came during that CompileRequest."""
    disk = _Disk(request, stranger)
    answer = v1.FileAnswer(files=[disk.read(path) for path in query.paths])
    stamps = iter(query.known_stamps)
    for index, path in enumerate(query.known_paths):
        if not disk.unchanged(path, next(stamps, 0)):
            answer.changed.append(index)
            answer.files.append(disk.read(path))
    return answer
