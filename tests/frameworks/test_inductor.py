"""PyTorch 2.8 and 2.13, on the CPU."""

import os
import shutil

import pytest


@pytest.fixture(params=["3.10", "3.12"])
def node(request, make_node):
    made = make_node(request.param)
    # The second spares the compiles that probe the processor.
    made.variables = {"CXX": os.environ["CUJIT_TEST_CXX"], "TORCHINDUCTOR_VEC_ISA_OK": 1}
    return made


def test_a_new_container_compiles_no_graph_and_no_kernel(node):
    def train():
        # The same path, since Inductor compiles its kernels with -g1.
        (home := node.folder / "home").mkdir()
        run = node.run("with_inductor.py", home=home)
        shutil.rmtree(home)
        return run

    gradient, *compiles = train().stdout.split()
    assert compiles == ["2", "1"]
    warm = train()
    assert warm.stdout.split() == [gradient, "0", "0"]
    assert warm.stderr.startswith("cujit: 0 compiled, "), warm.stderr
    assert node.counts("inductor") == (3, 3)
    assert node.counts("gcc")[1] >= 2
    assert node.names("inductor") == ["loss (graph)", "loss (graph)", "loss (autograd)"]


def test_what_a_run_exports_serves_another_node(make_node):
    first, second = make_node("3.12"), make_node("3.12")
    for node in first, second:
        node.variables = {"CXX": os.environ["CUJIT_TEST_CXX"], "TORCHINDUCTOR_VEC_ISA_OK": 1}
    gradient = second.seed_from(first, "with_inductor.py").split()[0]
    assert second.run("with_inductor.py").stdout.split() == [gradient, "0", "0"]
    assert second.counts("inductor") == (0, 3)


def test_what_hits_and_what_misses(node):
    expected = [
        *("product=2", "product=0", "longer=2", "option=2", "option=0"),
        *("few=1", "many=1", "few=0", "many=0", "tuning=1", "tuning=0"),
        *("threads=2", "collective=2", "collective=2"),
    ]
    if "3.12" in node.python:  # PyTorch 2.8 times no collective operation.
        expected += ["timed_together=2"] * 2
    run = node.run("many_inductor.py", *(case.partition("=")[0] for case in expected))
    assert run.stdout.split() == expected
    assert "ranks compile together" in run.stderr and "not as expected" not in run.stderr
    assert "    option: layout_optimization: False now, none in the cache\n" in run.stderr, (
        run.stderr
    )


def test_a_cache_that_is_switched_off_stays_off(node):
    node.run("many_inductor.py", "switched_off")
    assert node.counts("inductor") == (0, 0)


def test_its_compile_workers_are_served(make_node):
    node = make_node("3.12")
    program = (
        "import with_triton\n"
        "from torch._inductor.compile_worker.subproc_pool import SubprocPool\n"
        "pool = SubprocPool(1)\n"
        "print(pool.submit(with_triton.build).result())\n"
        "pool.shutdown()"
    )
    assert node.run("with_triton.py").stdout == node.run("-c", program).stdout
    assert node.counts("triton") == (1, 1)
