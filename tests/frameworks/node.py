"""A daemon of the test's own, and Python programs that run on it as if in new containers."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

CUJIT = os.path.abspath("deploy/bin/cujit")
PROGRAMS = Path(__file__).parent / "programs"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def finish(process):
    """Waits for a process that must succeed."""
    out, err = process.communicate(timeout=240)
    assert process.returncode == 0, err
    return subprocess.CompletedProcess(process.args, 0, out, err)


class Node:
    def __init__(self, folder, python):
        self.folder = folder
        self.python = f"{os.environ['CUJIT_TEST_FRAMEWORKS']}/{python}/bin/python"
        self.daemon = folder / "daemon"
        self.programs = shutil.copytree(PROGRAMS, folder / "programs")
        self.variables = {}
        self.started = []

    def serve(self, *flags):
        """Starts its daemon with these flags. Otherwise the first command starts one."""
        self.started.append(subprocess.Popen([f"{CUJIT}d", f"--dir={self.daemon}", *flags], env={}))
        eventually((self.daemon / "local.sock").exists)

    def start(self, *arguments, under=("--summary",), home=None, **variables):
        """`python ARGUMENTS` in a new home. `under` has the flags of `cujit run`, or is None."""
        home = home or tempfile.mkdtemp(dir=self.folder)
        environment = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": os.defpath,
            "PYTHONDONTWRITEBYTECODE": 1,
        }
        environment |= {"CUJIT_DIR": self.daemon, **self.variables, **variables}
        prefix = [] if under is None else [CUJIT, "run", *under, "--"]
        process = subprocess.Popen(
            [*prefix, self.python, *map(str, arguments)],
            cwd=self.programs,
            env={name: str(value) for name, value in environment.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *arguments, **options):
        return finish(self.start(*arguments, **options))

    def seed_from(self, other, *arguments):
        """Has the other node run the program and export what it used. Gives what it printed."""
        file = self.folder / "seed.cujit"
        printed = other.run(*arguments, under=["--export", file]).stdout
        self.variables["CUJIT_SEED"] = file
        return printed

    def edit(self, program, old, new):
        path = self.programs / program
        text = path.read_text()
        assert old in text
        path.unlink()
        path.write_text(text.replace(old, new))

    def command(self, *arguments):
        return subprocess.check_output([CUJIT, *arguments], env={"CUJIT_DIR": str(self.daemon)})

    def stats(self):
        return json.loads(self.command("stats", "--json"))

    def counts(self, tool):
        """Its compiles, and the requests that were served."""
        rows = [row for row in self.stats()["tools"] if row["tool"] == tool]
        return sum(r["compiles"] for r in rows), sum(r["hits"] + r["joined"] for r in rows)

    def names(self, tool):
        """Of its entries, the slowest to compile first."""
        listed = json.loads(self.command("ls", "--json", "--sort=time", f"--tool={tool}"))
        return [entry["name"] for entry in listed["entries"]]

    def await_requests(self, count):
        eventually(lambda: self.stats()["workers"]["waiting"] == count)

    def stop(self):
        for process in self.started:
            process.kill()
            process.wait()
        self.command("stop")
