"""A real daemon to test against, and the programs that the tests share."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cujit

BIN = Path(os.environ["CUJIT_TEST_BIN"])
TOOLKIT = os.environ["CUJIT_TEST_TOOLKIT"]
SM90 = cujit.Options(arch="sm_90")

TEMPLATE = "template <int N> __global__ void fill(int* out) { *out = N; }"
CALLER = '__device__ int twice(int);\nextern "C" __global__ void run(int* p) { *p = twice(*p); }'
CALLEE = "__device__ int twice(int x) { return 2 * x; }"
INCLUDER = '#include "value.h"\nextern "C" __global__ void put(int* out) { *out = VALUE; }'
# Keeps the compiler's front end busy for many minutes, in little memory.
ENDLESS = "\n".join(
    [
        "#define M0 +0",
        *(f"#define M{n + 1} M{n} M{n} M{n} M{n}" for n in range(20)),
        "#if 0 M20",
        "#endif",
    ]
)


def kernel(value: int) -> str:
    return f'extern "C" __global__ void put(int* out) {{ *out = {value}; }}'


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def command(folder: Path, *arguments: object) -> str:
    """Runs the cujit command against the daemon of that folder."""
    return subprocess.check_output(
        [BIN / "cujit", *map(str, arguments)], env={"CUJIT_DIR": str(folder)}, text=True
    )


def stats(folder: Path) -> Any:
    return json.loads(command(folder, "stats", "--json"))


class Daemon:
    """A cujitd with the pinned toolkit and no driver, which also listens on a loopback port."""

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        log = folder / "test.log"
        fixed = ["--no-search", "--driver=none", "--workers=2", "--listen=127.0.0.1:0"]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [BIN / "cujitd", f"--dir={folder}", f"--toolkit={TOOLKIT}", *fixed, *flags],
                env={},
                stderr=output,
            )
        eventually(lambda: " serves " in log.read_text() or self.process.poll() is not None)
        port = re.search(r"127\.0\.0\.1:\d+", log.read_text())
        assert port and self.process.poll() is None, log.read_text()
        self.tcp = port[0]
        self.unix = f"unix:{folder}/grpc.sock"

    def stats(self) -> Any:
        return stats(self.folder)

    def await_busy_workers(self, count: int) -> None:
        eventually(lambda: self.stats()["workers"]["busy"] == count)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
