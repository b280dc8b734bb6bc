#!/usr/bin/env python3
"""Runs an installed release of cujit and packs what it made, for upgrade_test.cc.

The archive holds:

  store/                the daemon's store
  fleet.resp            commands that put the daemon's shared records into an empty Valkey
  fleet.key             the secret that signed them
  calls/NN-NAME.sent    the frames that one client process sent to the local socket
  calls/NN-NAME.got     the frame that answered each of them
  recording             what `cujit run --record` wrote for the calls named "recorded"

Everything runs under /tmp/cujit-release, so that the data names no folder of this machine.
"""

import argparse
import gzip
import io
import json
import shutil
import socket
import struct
import subprocess
import tarfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path("/tmp/cujit-release")
RELEASE = ROOT / "release"
TOOLKIT = ROOT / "toolkit"
PYTHON_CLIENT = ROOT / "python"
DAEMON = ROOT / "daemon"
WORK = ROOT / "work"
DATA = ROOT / "data"

# A program that knows nothing of cujit. It reads its compiles from standard input.
NVRTC_PROGRAM = """
import ctypes, json, sys
nvrtc = ctypes.CDLL("libnvrtc.so.13")
nvrtc.nvrtcGetNumSupportedArchs(ctypes.byref(ctypes.c_int()))
def array(texts): return (ctypes.c_char_p * len(texts))(*[text.encode() for text in texts])
for job in json.load(sys.stdin):
    program, headers, flags = ctypes.c_void_p(), job["headers"], job["flags"]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), job["source"].encode(), job["name"].encode(),
                             len(headers), array(headers.values()), array(headers))
    for text in job["expressions"]: nvrtc.nvrtcAddNameExpression(program, text.encode())
    if nvrtc.nvrtcCompileProgram(program, len(flags), array(flags)) != 0: sys.exit(1)
"""

PUT = 'extern "C" __global__ void put(int* x) { *x = %s; }\n'
TEMPLATE = "template <int N> __global__ void put(int* x) { *x = N; }\n"
WARNS = 'extern "C" __global__ void put(int* x) { int unused; *x = 1; }\n'
CALLEE = 'extern "C" __device__ float twice(float x) { return 2 * x; }\n'
CALLER = """extern "C" __device__ float twice(float);
extern "C" __global__ void apply(float* x) { *x = twice(*x); }
"""
HALVES = """#include <cuda_fp16.h>
extern "C" __global__ void put(__half* x) { *x = __float2half(%d); }
"""
ANONYMOUS = """namespace {
__device__ int table = 1;
__global__ void step(int* x) { *x = table++; }
}
"""
INCLUDES_ITSELF = """#ifndef T
#define T float
#include __FILE__
#undef T
#define T double
#endif
__global__ void scale(T* x) { *x *= %d; }
"""
ASKS_FOR_ITSELF = """#if __has_include(NAME)
#define VALUE 100
#else
#define VALUE 200
#endif
#include <empty.h>
""" + (PUT % "VALUE + %d")
INCLUDES_ITS_NAME = """#ifndef AGAIN
#define AGAIN
#include "kernels/k.cu"
extern "C" __global__ void put(int* x) { *x = VALUE; }
#else
#define VALUE %d
#endif
"""
SAMPLES = Path(__file__).resolve().parent.parent / "data"
# A key has the digest of an input over 256 KiB, in place of its bytes.
PADDING = "// Padding.\n" * 25_000
# The daemon precompiles opening includes that it has seen this often.
REPEATS = 4


def read_frame(stream: io.BufferedIOBase) -> bytes:
    """A frame with its length, or nothing at the end. Heartbeats are passed over."""
    while length := stream.read(4):
        if size := struct.unpack("<I", length)[0]:
            return length + stream.read(size)
    return b""


class Proxy:
    """Stands between clients and the daemon's local socket, and keeps the frames that pass."""

    def __init__(self) -> None:
        self.path = ROOT / "local.sock"
        self.exchanges: list[tuple[bytes, bytes]] = []
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.path))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(str(DAEMON / "local.sock"))
            with client.makefile("rb") as requests, daemon.makefile("rb") as responses:
                while request := read_frame(requests):
                    daemon.sendall(request)
                    while (length := responses.read(4)) == bytes(4):
                        client.sendall(length)
                    response = length + responses.read(struct.unpack("<I", length)[0])
                    self.exchanges.append((request, response))
                    client.sendall(response)


class Clients:
    """The release's clients. Each method runs one process and saves its calls under `name`."""

    def __init__(self) -> None:
        self._proxy = Proxy()
        self._count = 0

    def command(self, name: str, *arguments: str) -> None:
        self._run(name, [RELEASE / "bin/cujit", *arguments])

    def compile(self, name: str, *arguments: str, output: str = "out.cubin") -> None:
        self.command(name, "compile", "--arch=sm_90", "-o", output, *arguments)

    def python(self, name: str, code: str) -> None:
        start = "import cujit\nclient, sm90 = cujit.Client(), cujit.Options(arch='sm_90')\n"
        self._run(name, [TOOLKIT / "bin/python", "-"], start + code)

    def drop_in(
        self,
        name: str,
        *jobs: Mapping[str, Any],
        record: bool = False,
        status: int = 0,
    ) -> None:
        command: list[str | Path] = [RELEASE / "bin/cujit", "run"]
        command += ["--nvrtc", TOOLKIT / "lib/libnvrtc.so.13"]
        command += ["--record", DATA / "recording"] if record else []
        command += ["--", TOOLKIT / "bin/python", "-c", NVRTC_PROGRAM]
        self._run(name, command, json.dumps(jobs), status)

    def _run(
        self, name: str, command: Sequence[str | Path], text: str = "", status: int = 0
    ) -> None:
        environment = {
            "CUJIT_ADDRESS": f"local:{self._proxy.path}",
            "CUJIT_DIR": str(DAEMON),
            "CUJIT_QUEUE_MS": "0",
            "PYTHONHOME": str(TOOLKIT),
            "PYTHONPATH": str(PYTHON_CLIENT),
        }
        result = subprocess.run(
            command,
            input=text.encode(),
            cwd=WORK,
            env=environment,
            capture_output=True,
            check=False,
        )
        if result.returncode != status or not self._proxy.exchanges:
            raise SystemExit(f"{name} ended with {result.returncode}: {result.stderr.decode()}")
        self._count += 1
        stem = f"calls/{self._count:02}-{name}"
        write(DATA / f"{stem}.sent", b"".join(sent for sent, _ in self._proxy.exchanges))
        write(DATA / f"{stem}.got", b"".join(got for _, got in self._proxy.exchanges))
        self._proxy.exchanges.clear()


def write(path: Path, data: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)


def job(
    source: str,
    *flags: str,
    arch: str = "sm_90",
    name: str = "k.cu",
    headers: Mapping[str, str] | None = None,
    expressions: Sequence[str] = (),
) -> Mapping[str, Any]:
    """One compile for NVRTC_PROGRAM."""
    return {
        "source": source,
        "flags": [f"-arch={arch}", *flags],
        "name": name,
        "headers": headers or {},
        "expressions": expressions,
    }


def use_the_command(clients: Clients) -> None:
    for name, text in {
        "put.cu": PUT % 1,
        "template.cu": TEMPLATE,
        "warns.cu": WARNS,
        "header.cu": "#include <value.h>\n" + PUT % "VALUE",
        "caller.cu": CALLER,
        "callee.cu": CALLEE,
        "large.cu": PADDING + PUT % 2,
        "anonymous.cu": ANONYMOUS,
    }.items():
        write(WORK / name, text)
    for name in "exp.ll", "needs_libdevice.ptx":
        shutil.copyfile(SAMPLES / name, WORK / name)
    clients.compile("cubin", "put.cu", output="put.cubin")
    clients.compile("ptx", "put.cu", output="put.ptx")
    clients.compile("ltoir", "callee.cu", output="callee.ltoir")
    clients.compile("relocatable", "callee.cu", "-rdc", "-maxrregcount=32", output="callee.cubin")
    clients.compile("names", "template.cu", "--name-expression=put<2>", "--name-expression=put<3>")
    clients.compile("warning", "warns.cu")
    clients.compile("debug", "put.cu", "-G")
    clients.compile("large_source", "large.cu")
    for value in (1, 2):
        write(WORK / "inc/value.h", f"#define VALUE {value}\n")
        clients.compile("header", "header.cu", "-Iinc")
    for value in range(REPEATS):
        write(WORK / "halves.cu", HALVES % value)
        clients.compile("toolkit_header", "halves.cu")
    clients.compile("from_ptx", "put.ptx")
    write(WORK / "large.ptx", (WORK / "put.ptx").read_text() + PADDING)
    clients.compile("large_ptx", "large.ptx")
    clients.compile("link_of_sources", "caller.cu", "callee.cu")
    clients.compile("link_with_cubin", "caller.cu", "callee.cubin")
    clients.compile("link_with_lto", "caller.cu", "callee.ltoir")
    clients.compile("link_with_library", "needs_libdevice.ptx", "--lib=device")
    clients.compile("nvvm_ir", "exp.ll")
    clients.compile("finished_cubin", "put.cubin")
    clients.compile("anonymous_whole_program", "anonymous.cu")
    clients.command("inspect", "inspect", "callee.cubin")


def use_python(clients: Clients) -> None:
    source = '#include "value.h"\n' + PUT % "VALUE"
    clients.python(
        "python_header",
        f"client.compile({source!r}, sm90, headers={{'value.h': '#define VALUE 3'}})",
    )
    clients.python(
        "python_link",
        f"callee = client.compile({CALLEE!r}, sm90, output='ltoir')\n"
        f"client.fetch(client.link([{CALLER!r}, callee], sm90).digest)",
    )


def use_the_drop_in(clients: Clients) -> None:
    header = "#include <value.h>\n" + PUT % "VALUE"
    clients.drop_in(
        "recorded",
        job(PUT % 4),
        job(TEMPLATE, arch="compute_90", expressions=["put<4>", "put<5>"]),
        job(header, "-Iinc"),
        job(header, headers={"value.h": "#define VALUE 5"}),
        job(PUT % 6, name="deleted/k.cu"),
        record=True,
    )
    clients.drop_in("drop_in_ltoir", job(CALLEE, "-dlto"))
    clients.drop_in("drop_in_warning", job(WARNS))
    clients.drop_in("drop_in_lineinfo", job(PUT % 7, "-lineinfo"))
    clients.drop_in(
        "drop_in_large_header", job(header, headers={"value.h": PADDING + "#define VALUE 8"})
    )
    clients.drop_in("drop_in_error", job(PUT % "undeclared"), status=1)
    # These two come near to the faults that provoke_faults shows, but are sound.
    clients.drop_in(
        "late_computed_include",
        job("__device__ int first;\n#include NAME\n" + PUT % "VALUE", "-DNAME=<value.h>", "-Iinc"),
    )
    clients.drop_in(
        "named_namespace",
        job(f"namespace named {{ {TEMPLATE} }}", "-rdc=true", expressions=["named::put<1>"]),
    )


def provoke_faults(clients: Clients) -> None:
    """Requests to which release 1 may give wrong results."""
    clients.drop_in("includes_itself", *[job(INCLUDES_ITSELF % (2 + i)) for i in range(REPEATS)])
    clients.drop_in(
        "asks_for_itself",
        *[
            job(ASKS_FOR_ITSELF % i, "-DNAME=<k.cu>", headers={"empty.h": ""})
            for i in range(REPEATS)
        ],
    )
    clients.drop_in(
        "unique_names",
        job(ANONYMOUS, "-rdc=true", expressions=["step"]),
        job(ANONYMOUS, "-rdc=true", arch="compute_90"),
        job(ANONYMOUS, "-dlto"),
    )
    write(WORK / "src/kernels/k.cu", INCLUDES_ITS_NAME % 1111)
    clients.drop_in(
        "includes_its_name", job(INCLUDES_ITS_NAME % 2222, "-Isrc", name="kernels/k.cu")
    )


@contextmanager
def running(command: Sequence[str | Path], is_ready: Callable[[], bool]) -> Iterator[None]:
    log = ROOT / f"{Path(command[0]).name}.log"
    with (
        log.open("wb") as out,
        subprocess.Popen(command, cwd=ROOT, env={}, stdout=out, stderr=out) as process,
    ):
        try:
            while not is_ready():
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} did not start: {log.read_text()}")
                time.sleep(0.05)
            yield
        finally:
            process.terminate()


def accepts(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def dump_fleet(port: int) -> bytes:
    """Commands in Valkey's protocol that make its records again, with no time to live."""

    def ask(*words: str) -> bytes:
        client: list[str | Path] = [TOOLKIT / "bin/valkey-cli", "-p", str(port), "--raw"]
        return subprocess.run([*client, *words], check=True, capture_output=True).stdout[:-1]

    commands = b""
    for name in sorted(ask("KEYS", "*").decode().split()):
        if ask("TYPE", name) == b"list":
            items = [ask("LINDEX", name, str(i)) for i in range(int(ask("LLEN", name)))]
            words = [b"RPUSH", name.encode(), *items]
        else:
            words = [b"SET", name.encode(), ask("GET", name)]
        commands += b"*%d\r\n" % len(words)
        commands += b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
    return commands


def capture() -> None:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    write(DATA / "fleet.key", "the key of the upgrade test's fleet")
    valkey: list[str | Path] = [TOOLKIT / "bin/valkey-server", "--bind", "127.0.0.1"]
    valkey += ["--port", str(port), "--save", ""]
    daemon: list[str | Path] = [
        RELEASE / "bin/cujitd",
        f"--dir={DAEMON}",
        f"--toolkit={TOOLKIT}",
        "--no-search",
        "--driver=none",
        f"--shared-cache=redis://127.0.0.1:{port}",
        f"--shared-cache-key={DATA / 'fleet.key'}",
        # A record's end is under its signature, so it is set a century away.
        "--shared-cache-lifetime=876000h",
    ]
    clients = Clients()
    with running(valkey, lambda: accepts(socket.AF_INET, ("127.0.0.1", port))):
        # With a restart, some of the store is in RocksDB's tables and the rest in its journal.
        for workloads in [use_the_command, use_python], [use_the_drop_in, provoke_faults]:
            with running(daemon, lambda: accepts(socket.AF_UNIX, str(DAEMON / "local.sock"))):
                for workload in workloads:
                    workload(clients)
        write(DATA / "fleet.resp", dump_fleet(port))
    shutil.copytree(DAEMON / "store", DATA / "store", ignore=shutil.ignore_patterns("LOG*"))


def pack(archive: Path, private: Sequence[str]) -> None:
    """Packs DATA with no owners or times, unless it holds one of the `private` texts."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path in sorted(path for path in DATA.rglob("*") if path.is_file()):
            data = path.read_bytes()
            for text in private:
                if text.encode() in data:
                    raise SystemExit(f"{path.relative_to(DATA)} names {text}")
            member = tarfile.TarInfo(str(path.relative_to(DATA)))
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    archive.write_bytes(gzip.compress(packed.getvalue(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, meaning in {
        "release": "the prefix at which the release is installed",
        "python_client": "where `pip install --target` has put the release's Python client",
        "toolkit": "the pinned build environment, which tools/env.sh names",
        "archive": "the .tar.gz to write",
    }.items():
        parser.add_argument(name, type=lambda text: Path(text).resolve(), help=meaning)
    arguments = parser.parse_args()
    links = {
        RELEASE: arguments.release,
        PYTHON_CLIENT: arguments.python_client,
        TOOLKIT: arguments.toolkit,
    }
    ROOT.mkdir(mode=0o700)
    try:
        for link, target in links.items():
            link.symlink_to(target)
        capture()
        pack(arguments.archive, [str(target) for target in links.values()])
    finally:
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
