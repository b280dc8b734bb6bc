"""The one folder where a daemon keeps everything, and so where its clients find it."""

import errno
import fcntl
import os
import socket
import stat
from contextlib import suppress
from pathlib import Path

from cujit._errors import ServiceError


def _make_writable(folder: Path) -> Path:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ServiceError(f"cannot create the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ServiceError(f"cannot use the folder {folder}: it is not writable")
    return folder


def _has_locks(folder: Path) -> bool:
    """False on NFS without its lock service, and on Lustre unless it is mounted with flock."""
    try:
        with open(os.open(folder / "start.lock", os.O_RDWR | os.O_CREAT, 0o600), "rb") as probe:
            fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # Closing would not release it, should another thread fork meanwhile.
            fcntl.flock(probe, fcntl.LOCK_UN)
    except OSError as error:
        return error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
    return True


def _temporary_folder() -> Path:
    base = Path(os.environ.get("TMPDIR", ""))
    folder = _make_writable(
        (base if base.is_absolute() else Path("/tmp")) / f"cujit-{os.geteuid()}"
    )
    # Anyone can create this name first.
    info = folder.lstat()
    if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.geteuid() or info.st_mode & 0o022:
        raise ServiceError(
            f"{folder} is not a private folder of this user. Set CUJIT_DIR.", "PERMISSION_DENIED"
        )
    return folder


def open_folder(named: str) -> Path:
    """`named`, else cujit/HOSTNAME in the cache folder, else cujit-UID in the temporary one."""
    if named:
        return _make_writable(Path(named))
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not base.is_absolute():
        base = Path(os.environ.get("HOME", "")) / ".cache"
    if base.is_absolute():
        with suppress(ServiceError):
            if _has_locks(folder := _make_writable(base / "cujit" / socket.gethostname())):
                return folder
    return _temporary_folder()
