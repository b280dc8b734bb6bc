"""What a framework leaves out of its keys, since its own cache never leaves the machine."""

from __future__ import annotations

import functools
import os
import shutil
import sys


@functools.cache
def processor() -> str:
    """The instruction sets that compiled host code may use."""
    with open("/proc/cpuinfo") as lines:
        return next(line for line in lines if line.startswith("flags"))


def c_toolchain() -> tuple[object, ...]:
    """What an extension module that is built here is built with, and for."""
    found = shutil.which(os.environ.get("CC", "gcc")) or shutil.which("clang")
    compiler = found and (os.path.realpath(found), os.path.getsize(found))
    return compiler, os.confstr("CS_GNU_LIBC_VERSION"), sys.version


@functools.cache
def packages_beside(package: str, *prefixes: str) -> list[str]:
    """The names and versions of such distributions in the folder where that package is installed."""
    folder = os.path.dirname(sys.modules[package].__path__[0])
    names = os.listdir(folder)
    return sorted(n for n in names if n.startswith(prefixes) and n.endswith(".dist-info"))
