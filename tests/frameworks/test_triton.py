"""Triton 3.4 and 3.9."""

import os
import signal
import subprocess
import time

import pytest
from node import eventually, finish, free_port


@pytest.fixture(params=["3.9", "3.12"])
def node(request, make_node):
    return make_node(request.param)


def test_a_new_home_compiles_nothing_until_the_kernel_or_an_option_changes(node):
    plain = node.run("with_triton.py", under=None)
    for counts in (1, 0), (1, 1):
        served = node.run("with_triton.py", under=())
        assert (served.stdout, served.stderr) == (plain.stdout, plain.stderr)
        assert node.counts("triton") == counts
    assert node.counts("ptxas") == (1, 0)
    wider = node.run("with_triton.py", 8)
    assert wider.stdout == node.run("with_triton.py", 8, under=None).stdout
    assert "  triton scale\n    option: num_warps: 8 now, 4 in the cache\n" in wider.stderr
    assert "  ptxas scale\n" in wider.stderr
    node.edit("with_triton.py", "* 2", "* 3")
    edited = node.run("with_triton.py")
    assert edited.stdout == node.run("with_triton.py", under=None).stdout
    assert "  triton scale\n    source: the kernel or what it calls: " in edited.stderr
    assert node.counts("triton") == (3, 1)
    assert node.names("triton") == ["scale"] * 3


def test_a_kernel_from_one_node_is_a_hit_on_another_of_the_fleet(make_node, tmp_path):
    (key := tmp_path / "key").write_text("the key of this test's fleet")
    port, log = free_port(), tmp_path / "valkey.log"
    log.touch()
    valkey = [os.environ["CUJIT_TEST_VALKEY"], "--bind", "127.0.0.1", "--port", str(port)]
    first, second = make_node("3.12"), make_node("3.12")
    first.started.append(subprocess.Popen([*valkey, "--save", "", "--logfile", log], cwd=tmp_path))
    eventually(lambda: "Ready to accept" in log.read_text())
    for node in first, second:
        node.serve(f"--shared-cache=redis://127.0.0.1:{port}", f"--shared-cache-key={key}")
    made = first.run("with_triton.py", under=["--only", "triton"]).stdout
    eventually(lambda: first.stats()["fleet"]["writes"] == 1)
    assert second.run("with_triton.py").stdout == made
    assert second.counts("triton") == (0, 1)


def test_a_run_exports_also_what_tritons_own_cache_holds(make_node, tmp_path):
    first, second = make_node("3.12"), make_node("3.12")
    (home := tmp_path / "home").mkdir()
    first.variables["HOME"] = home
    first.run("with_triton.py")
    made = second.seed_from(first, "with_triton.py")
    assert second.run("with_triton.py").stdout == made
    assert second.counts("triton") == (0, 1)


def test_eight_processes_that_tune_a_kernel_compile_each_variant_once(node):
    ranks = [node.start("tuning_triton.py", "H100") for _ in range(8)]
    assert {finish(rank).stdout for rank in ranks} == {"2 4\n"}
    assert node.counts("triton") == (4, 28)
    assert node.counts("ptxas") == (4, 0)


def test_tuning_is_kept_where_the_user_has_it_cached_and_for_that_model_only(node):
    def timed(model, **variables):
        return node.run("tuning_triton.py", model, **variables).stdout

    assert [timed("H100", TRITON_CACHE_AUTOTUNING=1) for _ in "12"] == ["2 4\n", "2 0\n"]
    assert timed("H200", TRITON_CACHE_AUTOTUNING=1) == "2 4\n"
    assert timed("H100") == "2 4\n"


def test_its_own_c_modules_are_kept_for_the_same_compiler(node):
    def build(name, compiler):
        run = node.run("module_triton.py", name, CC=compiler, under=["--only", "triton"])
        assert run.stdout == f"{name}\n"
        return node.counts("triton")

    gcc = os.environ["CUJIT_TEST_CXX"].replace("g++", "gcc")
    assert [build("cuda_utils", gcc) for _ in "12"] == [(1, 0), (1, 1)]
    (other := node.folder / "other-cc").write_text(f'#!/bin/sh\nexec {gcc} "$@"')
    other.chmod(0o755)
    assert build("cuda_utils", other) == (2, 1)
    assert build("of_the_user", gcc) == (2, 1)


def test_the_programs_own_alarm_reaches_it_while_it_waits(node):
    holder = node.start("held_triton.py", under=())
    assert holder.stdout.readline() == "compiling\n"
    program = (
        "import signal, with_triton\n"
        "def alarm(*_): raise RuntimeError('too slow')\n"
        "signal.signal(signal.SIGALRM, alarm); with_triton.build()"
    )
    waiter = node.start("-c", program, under=())
    node.await_requests(2)
    waiter.send_signal(signal.SIGALRM)
    assert waiter.communicate()[1].endswith("RuntimeError: too slow\n")


def holder_and_waiter(node):
    holder = node.start("held_triton.py", under=())
    assert holder.stdout.readline() == "compiling\n"
    waiter = node.start("with_triton.py", under=())
    node.await_requests(2)
    return holder, waiter


def test_a_compile_that_fails_frees_the_others_while_its_process_lives(node):
    holder, waiter = holder_and_waiter(node)
    print("fail", file=holder.stdin, flush=True)
    assert finish(waiter).stdout == node.run("with_triton.py", under=None).stdout
    assert holder.poll() is None
    node.run("with_triton.py")
    assert node.stats()["hits"] == 1


def test_so_does_a_holder_that_dies(node):
    holder, waiter = holder_and_waiter(node)
    holder.kill()
    finish(waiter)
    assert node.stats()["leases"]["lapsed"] == 0


def test_a_holder_keeps_its_lease_for_longer_than_the_term(make_node):
    node = make_node("3.12")
    holder, waiter = holder_and_waiter(node)
    time.sleep(11)
    assert holder.communicate("go on\n")[0] == finish(waiter).stdout
    assert node.counts("triton") == (1, 1)


def test_one_who_waits_can_be_interrupted(node):
    _, waiter = holder_and_waiter(node)
    waiter.send_signal(signal.SIGINT)
    assert waiter.communicate()[1].endswith("KeyboardInterrupt\n")


def test_a_daemon_that_dies_under_them_costs_only_time(node):
    holder, waiter = holder_and_waiter(node)
    os.kill(node.stats()["daemon"]["pid"], signal.SIGKILL)
    assert finish(waiter).stdout == holder.communicate("go on\n")[0] != ""


def test_a_hit_fills_the_folder_that_the_user_has_named(node):
    for name in "cold", "warm":
        node.run("with_triton.py", TRITON_CACHE_DIR=node.folder / name)
    cold, warm = ({p.name for p in (node.folder / name).rglob("*")} for name in ("cold", "warm"))
    assert "scale.cubin" in warm and warm == cold
    node.run("with_triton.py", TRITON_CACHE_DIR=node.folder / "warm")
    assert node.counts("triton") == (1, 1)


@pytest.mark.parametrize(
    "name, value, said",
    [
        ("TRITON_ALWAYS_COMPILE", 1, "always_compile"),
        ("TRITON_KERNEL_OVERRIDE", 1, "override"),
        ("NVPTX_ENABLE_DUMP", 1, "NVPTX_ENABLE_DUMP"),
        ("TRITON_CACHE_MANAGER", "triton.runtime.cache:FileCacheManager", "TRITON_CACHE_MANAGER"),
    ],
)
def test_the_users_settings_win(node, name, value, said):
    run = node.run("with_triton.py", **{name: value})
    assert f"cujit: triton was not served: {said} is set\n" in run.stderr
    assert node.counts("triton") == (0, 0)
    assert node.stats()["fallbacks"]["environment"] == 1
