"""Where this process is, and where its CUDA libraries may be."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from cujit._api import Message, v1


def working_directory() -> bytes:
    """By the name that the shell and the cujit command give it. Empty if it has been deleted."""
    with suppress(OSError):
        logical = os.environb.get(b"PWD", b"")
        if logical.startswith(b"/") and os.path.samefile(logical, "."):
            return logical
    with suppress(OSError):
        return os.getcwdb()
    return b""


def _has_nvidias_wheels(site: str) -> bool:
    return os.path.isdir(os.path.join(site, "nvidia"))


def _environments() -> Iterator[str]:
    # The running interpreter's come first, activated or not: NVIDIA's wheels, then conda's.
    yield from (os.path.abspath(site) for site in sys.path if _has_nvidias_wheels(site))
    if sys.prefix != sys.base_prefix or os.path.exists(f"{sys.prefix}/conda-meta"):
        yield sys.prefix
    yield os.environ.get("VIRTUAL_ENV", "")
    yield os.environ.get("CONDA_PREFIX", "")


def toolkit_places() -> Message:
    """A ToolkitChoice that leads the daemon to the toolkit that this process would load."""
    environments = dict.fromkeys(path for path in _environments() if path.startswith("/"))
    homes = filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")))
    return v1.ToolkitChoice(
        environments=map(os.fsencode, environments),
        cuda_homes=[os.fsencode(os.path.abspath(home)) for home in homes],
    )
