"""How the hook gets into Python, and what it does when something is not as it expects."""

import os
import signal
import socket
import struct
import threading
from contextlib import contextmanager, suppress

import pytest

BUILD = "import with_triton; with_triton.build()"


@pytest.fixture(params=["3.9", "3.12"])
def node(request, make_node):
    return make_node(request.param)


def test_a_python_that_imports_no_framework_has_nothing_of_it(node):
    program = "import sys; print(sorted(sys.modules), sys.path, len(sys.meta_path))"
    assert node.run("-c", program).stdout == node.run("-c", program, under=None).stdout


def test_it_imports_only_the_standard_library_and_leaves_the_environment_alone(make_node):
    node = make_node("3.12")
    program = (
        f"import os, sys; before = dict(os.environ); {BUILD}; assert os.environ == before\n"
        "print(*{name.partition('.')[0] for name in sys.modules} - sys.stdlib_module_names)"
    )
    served, plain = (set(node.run("-c", program, under=u).stdout.split()) for u in ((), None))
    assert served - plain == {"_cujit_frameworks"}


@pytest.mark.parametrize("flag", ["-I", "-E", "-S"])
def test_pythons_flags_do_not_keep_it_out(node, flag):
    places = "['.', sysconfig.get_path('purelib')]"
    node.run(flag, "-B", "-c", f"import sys, sysconfig; sys.path += {places}; {BUILD}")
    assert node.counts("triton") == (1, 0)


def test_the_users_sitecustomize_runs(node):
    (node.programs / "sitecustomize.py").write_text("print('customised')")
    assert node.run("-c", BUILD, PYTHONPATH=node.programs).stdout == "customised\n"
    assert node.counts("triton") == (1, 0)


def test_another_finder_may_ask_all_the_others(make_node):
    node = make_node("3.12")
    program = (
        "import sys\n"
        "class Finder:\n"
        "    def find_spec(self, *given):\n"
        "        specs = (f.find_spec(*given) for f in sys.meta_path if f is not self)\n"
        "        return next(filter(None, specs), None)\n"
        f"sys.meta_path.insert(0, Finder()); {BUILD}"
    )
    node.run("-c", program)
    assert node.counts("triton") == (1, 0)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_are_served(node, method):
    program = (
        f"import multiprocessing; {BUILD}\n"
        f"with multiprocessing.get_context('{method}').Pool(2) as pool:\n"
        "    pool.map(with_triton.build, [1, 2])"
    )
    for _ in "12":
        node.run("-c", program)
    assert node.counts("triton") == (3, 3)


def test_a_module_that_is_reloaded_does_not_wait_for_its_own_lease(node):
    modules = "triton.compiler.compiler, triton.compiler, triton"
    reload = f"list(map(importlib.reload, [{modules}]))"
    node.run("-c", f"import importlib, signal, triton; signal.alarm(60); {reload}; {BUILD}")
    assert node.counts("triton") == (1, 0)


def test_a_framework_that_another_thread_has_imported_is_served(node):
    program = (
        "import threading; thread = threading.Thread(target=__import__, args=['triton'])\n"
        f"thread.start(); thread.join(); {BUILD}"
    )
    node.run("-c", program)
    assert node.counts("triton") == (1, 0)


def test_a_framework_can_be_skipped_and_is_served_beside_a_recording(node):
    node.run("with_triton.py", under=["--skip", "triton"])
    assert node.counts("triton") == (0, 0)
    node.run("with_triton.py", under=["--record", node.folder / "recording"])
    assert node.counts("triton") == (1, 0)


def test_a_framework_with_another_interface_runs_as_it_is(make_node):
    node = make_node("3.12")
    # Gives a method another parameter, before the hook comes to it.
    (node.programs / "changed.py").write_text(
        "import sys\n"
        "def change(event, _):\n"
        "    manager = getattr(sys.modules.get('triton.runtime.cache'), 'FileCacheManager', None)\n"
        "    if event == 'import' and manager and manager.get_group.__name__ == 'get_group':\n"
        "        get = manager.get_group\n"
        "        manager.get_group = lambda self, filename, new=0: get(self, filename)\n"
        "sys.addaudithook(change)\n"
    )
    run = node.run("-c", f"import changed; {BUILD}")
    assert "triton was not served: its interface is not as expected" in run.stderr
    assert "takes (self, filename, new)" in run.stderr
    assert node.counts("triton") == (0, 0)


def test_a_large_value_comes_back_whole_and_is_replaced_if_a_part_is_lost(node):
    node.run("large_values.py")
    assert node.counts("large") == (3, 4)


def test_the_users_daemon_is_started_again(node):
    stop = (
        "import os, subprocess; subprocess.run([os.environ['CUJIT_STARTER'], 'stop'], check=True)"
    )
    node.run("-c", f"{stop}; {BUILD}", under=["--only", "triton"])
    assert node.counts("triton") == (1, 0)


def test_a_frozen_daemon_is_waited_for_once(make_node):
    node = make_node("3.12")
    node.command("start")
    pid = node.stats()["daemon"]["pid"]
    try:
        freeze = f"import os; os.kill({pid}, {signal.SIGSTOP:d})"
        under = ["--summary", "--only", "triton"]
        run = node.run("-c", f"{freeze}; {BUILD}; with_triton.build(8)", under=under)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert "does not answer\n" in run.stderr
    assert node.counts("triton")[0] <= 1


def framed(body):
    return struct.pack("<I", len(body)) + body


def nested(*numbers, inside):
    for number in reversed(numbers):
        inside = bytes([number << 3 | 2, len(inside)]) + inside
    return inside


@contextmanager
def answering(path, reply):
    """A server that gives every request that reply."""

    def answer(connection):
        with connection, suppress(ConnectionError):
            if connection.recv(1 << 16):
                connection.sendall(reply)

    def serve():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{os.open(path.parent, os.O_PATH)}/{path.name}")
        listener.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield


HIT = b"\x10\x02"
RUBBISH = {
    "nothing": (b"", "has gone away"),
    "text": (b"HTTP/1.1 400 Bad Request\r\n\r\n", "has gone away"),
    "noise": (framed(b"\xff" * 64), "answers rubbish"),
    "another reply": (framed(nested(10, inside=b"")), "answers rubbish"),
    "a number": (framed(b"\x08\x01"), "answers rubbish"),
    "another value": (
        framed(nested(1, 5, inside=nested(1, 4, 2, inside=b"x" * 60) + HIT)),
        "a value that is damaged",
    ),
    "a failure": (framed(b"\xa2\x06\x06" + nested(2, inside=b"full")), "served: full"),
}


@pytest.mark.parametrize("kind", ["absent", *RUBBISH])
def test_a_daemon_that_is_of_no_use_changes_nothing(make_node, kind):
    node = make_node("3.12")
    reply, said = RUBBISH.get(kind, (b"", "no daemon answers"))
    with answering(node.folder / ("elsewhere" if kind == "absent" else "fake.sock"), reply):
        run = node.run(
            "with_triton.py",
            under=["--summary", "--only", "triton"],
            CUJIT_ADDRESS=f"local:{node.folder}/fake.sock",
        )
    assert run.stdout == node.run("with_triton.py", under=None).stdout
    assert "cujit: triton was not served: " in run.stderr and said in run.stderr
