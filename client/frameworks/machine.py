"""What a framework leaves out of its keys, since its own cache never leaves the machine."""

from __future__ import annotations

import functools
import os
import sys


@functools.cache
def processor() -> str:
    """The instruction sets that compiled host code may use."""
    with open("/proc/cpuinfo") as lines:
        return next(line for line in lines if line.startswith("flags"))


@functools.cache
def packages_beside(package: str, *prefixes: str) -> list[str]:
    """The names and versions of such distributions in the folder where that package is installed."""
    folder = os.path.dirname(sys.modules[package].__path__[0])
    names = os.listdir(folder)
    return sorted(n for n in names if n.startswith(prefixes) and n.endswith(".dist-info"))
