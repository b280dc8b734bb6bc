"""JAX 0.6 and 0.12, on the CPU."""

import math

import pytest
from node import finish, free_port


@pytest.fixture(params=["3.10", "3.12"])
def node(request, make_node):
    return make_node(request.param)


def test_a_new_home_compiles_nothing_until_the_function_or_an_option_changes(node):
    def compiles(**variables):
        plain, served = (node.run("with_jax.py", under=u, **variables) for u in (None, ()))
        assert (served.stdout.split()[0], served.stderr) == (plain.stdout.split()[0], plain.stderr)
        return int(served.stdout.split()[1])

    assert [compiles(), compiles()] == [1, 0]
    assert compiles(XLA_FLAGS="--xla_cpu_enable_fast_math=true") == 1
    node.edit("with_jax.py", "sin", "cos")
    assert compiles() == 1
    assert node.counts("jax") == (3, 1)
    assert set(node.names("jax")) == {"jit_loss"}


def test_what_a_run_exports_serves_another_node(make_node):
    second = make_node("3.12")
    result, compiles = second.seed_from(make_node("3.12"), "with_jax.py").split()
    assert (compiles, second.run("with_jax.py").stdout.split()) == ("1", [result, "0"])


def test_a_function_that_calls_back_is_compiled_each_time(node):
    program = "import jax; jax.jit(lambda x: jax.debug.callback(print, x))(7)"
    for _ in "12":
        run = node.run("-c", program)
        assert run.stdout == "7\n" and "calls back into Python" in run.stderr


def test_so_is_one_that_python_partitions(node):
    run = node.run("partitioned_jax.py", XLA_FLAGS="--xla_force_host_platform_device_count=2")
    assert "calls back into Python" in run.stderr
    assert node.counts("jax") == (0, 0)


def test_an_executable_from_a_hit_can_be_exported_and_is_not_kept_for_ever(node):
    program = (
        "from with_jax import *\n"
        "from jax.experimental.serialize_executable import serialize\n"
        "import gc, pickle, sys\n"
        "compiled = loss.lower(np.ones((4, 4), 'float32')).compile()\n"
        "with open('exported', 'wb') as file: pickle.dump(serialize(compiled), file)\n"
        "del compiled; jax.clear_caches(); gc.collect()\n"
        "jax.jit(lambda x: -x).lower(1).compile()\n"
        "assert len(sys.modules['_cujit_frameworks.jax']._served) <= 1"
    )
    for _ in "12":
        node.run("-c", program)
    assert node.counts("jax") == (2, 2)
    load = (
        "from jax.experimental.serialize_executable import deserialize_and_load\n"
        "import numpy, pickle\n"
        "compiled = deserialize_and_load(*pickle.load(open('exported', 'rb')))\n"
        "print(round(float(compiled(numpy.ones((4, 4), 'float32'))), 2))"
    )
    assert node.run("-c", load, under=None).stdout == f"{16 * math.sin(4):.2f}\n"


def test_the_users_settings_win(node):
    node.run("with_jax.py")
    own = {
        "JAX_COMPILATION_CACHE_DIR": node.folder / "own",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    dump = {"XLA_FLAGS": f"--xla_dump_to={node.folder}/dump"}
    for variables in {"JAX_ENABLE_COMPILATION_CACHE": "false"}, own, dump:
        assert node.run("with_jax.py", **variables).stdout.split()[1] == "1"
    assert list((node.folder / "own").iterdir()) and list((node.folder / "dump").iterdir())
    assert node.counts("jax") == (1, 0)


def test_the_processes_of_a_job_neither_wait_nor_hit_even_if_one_has_a_warm_node(node, make_node):
    def job(*nodes):
        port = free_port()
        ranks = [on.start("two_jax.py", port, rank) for rank, on in enumerate(nodes)]
        for run in map(finish, ranks):
            assert "sum 12.0\n" in run.stdout
            assert "jax was not served: the processes of one job compile together" in run.stderr

    other = make_node("3.12")
    other.python = node.python
    node.run("with_jax.py")
    job(node, node)
    job(node, other)
    assert (node.counts("jax"), other.counts("jax")) == ((1, 0), (0, 0))
