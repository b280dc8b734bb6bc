"""Children, by fork and by spawn, and interrupts. Each program runs in a Python of its own."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import asyncio, multiprocessing, os, sys, threading
sys.path.append({tests!r})
import cujit
from support import *
client = cujit.Client({address!r})
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(address, text):
        program = tmp_path / "program.py"
        program.write_text(PRELUDE.format(tests=str(Path(__file__).parent), address=address) + text)
        pipe = subprocess.PIPE
        started.append(subprocess.Popen([sys.executable, program], stdin=pipe, stdout=pipe))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def output_of(process):
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return output.decode().strip()


POOL = """
def work(source):
    try:
        return client.compile(source, SM90).cache
    except cujit.Error as error:
        return error

if __name__ == "__main__":
    client.compile(kernel(9), SM90)
    with multiprocessing.get_context(%r).Pool(2) as pool:
        *hits, failure = pool.map(work, [kernel(9)] * 20 + ["nonsense"], chunksize=1)
        print(%s)
    assert client.compile(kernel(9), SM90).cache == "hit"
"""


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_children_share_a_client_that_the_parent_has_used(start, daemon, method):
    program = POOL % (method, "set(hits), 'error' in failure.log")
    assert output_of(start(daemon.unix, program)) == "{'hit'} True"


def test_spawned_children_reach_a_daemon_over_grpc(start, daemon):
    assert output_of(start(daemon.tcp, POOL % ("spawn", "set(hits)"))) == "{'hit'}"


def test_a_child_forked_after_a_grpc_call_is_told_to_spawn(start, daemon):
    assert 'get_context("spawn")' in output_of(start(daemon.tcp, POOL % ("fork", "failure")))


def test_a_child_may_drop_an_inherited_client_and_exit(start, address):
    program = """
client.capabilities()
if os.fork() == 0:
    del client
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), client.capabilities().linker)
"""
    assert output_of(start(address, program)) == "7 nvjitlink"


def test_a_bound_method_can_be_sent_to_a_child(start, address):
    program = """
with multiprocessing.get_context("fork").Pool(1) as pool:
    result = pool.apply(client.compile, (kernel(9), SM90))
print(result == client.compile(kernel(9), SM90))
"""
    assert output_of(start(address, program)) == "True"


def test_asyncio_works_in_a_forked_child(start, daemon):
    program = f"""
client = cujit.AsyncClient({daemon.unix!r})
asyncio.run(client.compile(kernel(9), SM90))
if os.fork() == 0:
    print(asyncio.run(client.compile(kernel(9), SM90)).cache)
else:
    os.wait()
"""
    assert output_of(start(daemon.unix, program)) == "hit"


def test_a_child_does_not_keep_its_dead_parents_compile_alive(start, daemon):
    program = """
threading.Thread(target=client.compile, args=(ENDLESS, SM90), daemon=True).start()
sys.stdin.readline()
if os.fork() == 0:
    sys.stdin.read()
os._exit(0)
"""
    process = start(daemon.unix, program)
    daemon.await_busy_workers(1)
    process.stdin.write(b"fork\n")
    process.stdin.flush()
    assert process.wait() == 0
    daemon.await_busy_workers(0)


def test_ctrl_c_ends_the_job_and_leaves_the_client_usable(start, daemon, address):
    program = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    client.compile(ENDLESS, SM90)
except KeyboardInterrupt:
    sys.stdin.read()
    print(client.compile(kernel(9), SM90).kind)
"""
    process = start(address, program)
    daemon.await_busy_workers(1)
    process.send_signal(signal.SIGINT)
    daemon.await_busy_workers(0)
    assert output_of(process) == "cubin"
