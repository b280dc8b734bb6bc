"""Containers under runc, each with its own mounts, processes and network."""

import json
import os
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pytest
from commands import CHECKERS, PATH, Outcome, Word, attempt, eventually, run

Json = dict[str, Any]


def require_containers() -> None:
    """Skips the test where no container can be made."""
    namespaces = ["--mount", "--pid", "--net", "--cgroup", "--fork"]
    if os.geteuid() != 0 or attempt("unshare", *namespaces, "true").returncode != 0:
        pytest.skip("containers need root, with the right to make namespaces")
    if os.statvfs("/sys/fs/cgroup").f_flag & os.ST_RDONLY and not os.access(
        "/sys/fs/cgroup/pids", os.W_OK
    ):
        pytest.skip("containers need a writable /sys/fs/cgroup")


def bind(source: Path, target: str, *, writable: bool = False) -> Json:
    """A mount of one of this machine's folders."""
    options = ["bind", "rw" if writable else "ro"]
    return {"destination": target, "source": str(source), "options": options}


def mount(kind: str, target: str, *options: str) -> Json:
    """A mount of a new file system."""
    return {"destination": target, "type": kind, "source": kind, "options": options}


def default_seccomp() -> Json:
    """Podman's and CRI-O's default filter, less the rules that depend on capabilities."""
    profile = json.loads((CHECKERS / "share/containers/seccomp.json").read_text())
    rules = [
        rule
        for rule in profile["syscalls"]
        if "caps" not in rule["includes"] and "amd64" in rule["includes"].get("arches", ["amd64"])
    ]
    return {**profile, "syscalls": rules}


@dataclass
class Spec:
    """What to run, as whom, and what it sees."""

    root: Path
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=lambda: {"PATH": PATH})
    cwd: str = "/"
    uid: int = 0
    gid: int = 0
    groups: Sequence[int] = ()
    capabilities: Sequence[str] = ()
    mounts: Sequence[Json] = ()
    read_only: bool = True
    no_new_privileges: bool = True
    seccomp: bool = True

    def as_oci(self) -> Json:
        """Returns runc's config.json."""
        capabilities = [f"CAP_{name}" for name in self.capabilities]
        namespaces = ("cgroup", "ipc", "mount", "network", "pid", "uts")
        return {
            "ociVersion": "1.0.2",
            "root": {"path": str(self.root), "readonly": self.read_only},
            "process": {
                "args": self.command,
                "env": [f"{name}={value}" for name, value in self.env.items()],
                "cwd": self.cwd,
                "user": {"uid": self.uid, "gid": self.gid, "additionalGids": self.groups},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
                "noNewPrivileges": self.no_new_privileges,
            },
            "mounts": [
                mount("proc", "/proc"),
                mount("tmpfs", "/dev", "mode=755"),
                mount("sysfs", "/sys", "ro"),
                *self.mounts,
            ],
            "linux": {
                "namespaces": [{"type": kind} for kind in namespaces],
                "readonlyPaths": ["/proc/sys", "/proc/sysrq-trigger"],
                "seccomp": default_seccomp() if self.seccomp else None,
            },
        }


class Container:
    """A running container. Leaving its `with` block kills it."""

    def __init__(self, spec: Spec, scratch: Path) -> None:
        self._name = f"cujit-test-{uuid.uuid4().hex}"
        self._bundle = scratch / self._name
        self._bundle.mkdir()
        (self._bundle / "config.json").write_text(json.dumps(spec.as_oci()))
        self._runc: list[Word] = [CHECKERS / "bin/runc", "--root", self._bundle / "state"]
        self._process = subprocess.Popen(
            [*self._runc, "run", "--pid-file=pid", self._name],
            cwd=self._bundle,
            env={"PATH": PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def __enter__(self) -> Self:
        assert eventually(lambda: (self._bundle / "pid").exists() or not self.is_running())
        return self

    def __exit__(self, *_: object) -> None:
        attempt(*self._runc, "delete", "--force", self._name)
        if not (self._process.stderr is None or self._process.stderr.closed):
            print(self.wait().stderr.decode(errors="replace"))  # Shown if the test fails.

    def is_running(self) -> bool:
        return self._process.poll() is None

    def pid(self) -> int:
        """Its first process, as this machine numbers it."""
        return int((self._bundle / "pid").read_text())

    def execute(self, *command: str, flags: Sequence[str] = ()) -> Outcome:
        """Runs a further command in it. The flags are those of `runc exec`."""
        return attempt(*self._runc, "exec", *flags, self._name, *command)

    def terminate(self) -> Outcome:
        """Sends SIGTERM and waits for the end."""
        run(*self._runc, "kill", self._name, "TERM")
        return self.wait()

    def wait(self) -> Outcome:
        out, err = self._process.communicate(timeout=60)
        return subprocess.CompletedProcess(self._name, self._process.returncode, out, err)
