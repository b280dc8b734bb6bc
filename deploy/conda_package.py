"""Wraps an install in a conda package.

usage: conda_package.py ZSTD INSTALL VERSION OUTPUT_FOLDER

The install finds its libraries by relative paths, so no file needs its prefix replaced.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

Member = tuple[str, bytes, int]  # A file's name, content and mode.


def archive(zstd: str, members: Iterable[Member]) -> bytes:
    """Returns a .tar.zst that depends on nothing but the members."""
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as writer:
        for name, content, mode in members:
            header = tarfile.TarInfo(name)
            header.size, header.mode = len(content), mode
            writer.addfile(header, io.BytesIO(content))
    command = [zstd, "--quiet", "-9", "--stdout"]
    return subprocess.run(command, input=tar.getvalue(), stdout=subprocess.PIPE, check=True).stdout


def describe(version: str, files: list[Member]) -> list[Member]:
    """Returns the package's info folder."""
    index = {
        "name": "cujit",
        "version": version,
        "build": "0",
        "build_number": 0,
        "subdir": "linux-64",
        "depends": ["__glibc >=2.28"],
    }
    paths = [
        {
            "_path": name,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(content).hexdigest(),
            "size_in_bytes": len(content),
        }
        for name, content, _ in files
    ]
    texts = {
        "about.json": json.dumps({"summary": "Compiles GPU code once for every process on a node"}),
        "files": "".join(f"{name}\n" for name, _, _ in files),
        "index.json": json.dumps(index),
        "paths.json": json.dumps({"paths": paths, "paths_version": 1}),
    }
    return [(f"info/{name}", text.encode(), 0o644) for name, text in texts.items()]


def main(zstd: str, install: Path, version: str, output: Path) -> None:
    """Writes cujit-VERSION-0.conda."""
    files = [
        (str(path.relative_to(install)), path.read_bytes(), path.stat().st_mode & 0o777)
        for path in sorted(install.rglob("*"))
        if path.is_file()
    ]
    stem = f"cujit-{version}-0"
    parts = {
        "metadata.json": json.dumps({"conda_pkg_format_version": 2}).encode(),
        f"pkg-{stem}.tar.zst": archive(zstd, files),
        f"info-{stem}.tar.zst": archive(zstd, describe(version, files)),
    }
    with zipfile.ZipFile(output / f"{stem}.conda", "w") as package:
        for name, content in parts.items():
            package.writestr(zipfile.ZipInfo(name), content)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
