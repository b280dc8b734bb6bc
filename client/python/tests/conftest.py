import os
import re
import subprocess

import cujit
import pytest
from support import BIN, TOOLKIT, Daemon

for name in list(os.environ):
    if re.match("CUJIT_(?!TEST_)|CUDA_|CONDA_|VIRTUAL_ENV|XDG_", name):
        del os.environ[name]
# For cuda.core, which is the oracle.
os.environ["CUDA_HOME"] = TOOLKIT


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """Shared, so a test that needs a miss compiles something of its own."""
    running = Daemon(tmp_path_factory.mktemp("daemon"))
    yield running
    running.stop()


@pytest.fixture
def start_daemon(tmp_path):
    started = []

    def start(*flags):
        started.append(Daemon(tmp_path / "daemon", *flags))
        return started[-1]

    yield start
    for running in started:
        running.stop()


@pytest.fixture
def client(daemon):
    with cujit.Client(daemon.unix) as made:
        yield made


@pytest.fixture(params=["local", "grpc"])
def address(request, daemon):
    """The shared daemon, by each transport."""
    return daemon.unix if request.param == "local" else daemon.tcp


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """A CUJIT_DIR with no daemon yet. Those that the test starts under tmp_path are stopped."""
    monkeypatch.setenv("CUJIT_DIR", str(tmp_path / "own"))
    monkeypatch.setenv("PATH", f"{BIN}:{os.defpath}")
    monkeypatch.setenv("CUJIT_DRIVER", "none")
    yield tmp_path / "own"
    for socket in tmp_path.rglob("grpc.sock"):
        subprocess.run([BIN / "cujit", "stop"], env={"CUJIT_DIR": str(socket.parent)}, check=True)
