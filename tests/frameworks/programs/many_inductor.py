"""usage: many_inductor.py CASE...

Runs each case as if in a new home, and prints how many graphs it compiled. Importing PyTorch is
slow, so they share one process. They need no C++ compiler.
"""

import contextlib
import os
import shutil
import sys
from types import SimpleNamespace
from unittest import mock

import torch
import with_inductor
from torch._dynamo.utils import counters
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime.autotune_cache import AutotuneCache
from torch._inductor.runtime.cache_dir_utils import cache_dir
from torch._inductor.select_algorithm import AlgorithmSelectorCache


def product(**options):
    with_inductor.train(lambda x, w: x @ w, **options)


def longer():
    with_inductor.train(lambda x, w: x @ w @ w)


def option():
    product(layout_optimization=False)


def switched_off():
    with torch._functorch.config.patch(enable_autograd_cache=False):
        product(fx_graph_cache=False)


def collective():
    settings = torch._functorch.config
    new = hasattr(settings, "_sync_decision_cross_ranks")
    with settings.patch(
        {"_sync_decision_cross_ranks" if new else "_broadcast_rank0_decision": True}
    ):
        product()


def threads():
    before = torch.get_num_threads()
    torch.set_num_threads(before + 1)
    product()
    torch.set_num_threads(before)


def timed_together():
    """As if each graph had a collective operation whose variants the ranks time together."""

    finalize = GraphLowering.finalize

    def time_and_finalize(graph):
        with contextlib.suppress(Exception):  # There are no other ranks.
            AlgorithmSelectorCache.benchmark_collective_choice(None, None)
        finalize(graph)

    with mock.patch.object(GraphLowering, "finalize", time_and_finalize):
        with_inductor.train(lambda x, w: x @ x @ w)


def sliced(rows):
    """Compiling it adds a guard on whether there are more than 16 rows, which no key holds."""
    x, w = torch.rand(rows, 8), torch.rand(8, 8)
    torch._dynamo.mark_dynamic(x, 0)
    compiled = torch.compile(lambda x, w: x[:16] @ w)
    torch.testing.assert_close(compiled(x, w), x[:16] @ w)


def few():
    sliced(4)


def many():
    sliced(40)


def tuning():
    """As Inductor does for a Triton kernel, which only a GPU could time."""
    variants = [SimpleNamespace(kwargs={"X": x}, num_warps=4, num_stages=1) for x in (1, 2)]
    cache = AutotuneCache.create({}, os.path.join(cache_dir(), "ab", "kernel.py"), "hash")
    best = cache.read_best({}, variants)
    if best is None:
        counters["inductor"]["fxgraph_cache_miss"] += 1
        cache.save(variants[1], 1000)
    assert best in (None, variants[1])


for case in sys.argv[1:]:
    shutil.rmtree(cache_dir())
    torch._dynamo.reset()
    counters.clear()
    globals()[case]()
    print(f"{case}={with_inductor.compiles()[0]}")
