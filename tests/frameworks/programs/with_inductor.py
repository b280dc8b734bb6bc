"""Trains one step of a compiled function.

Prints the gradient's sum, and how many graphs Inductor and autograd had to compile.
"""

import torch
import torch._inductor.config
from torch._dynamo.utils import counters


def loss(x, w):
    return (x @ w).sin()


def compiles():
    return counters["inductor"]["fxgraph_cache_miss"], counters["aot_autograd"][
        "autograd_cache_miss"
    ]


def train(function=loss, **options):
    torch.manual_seed(0)
    x, w = torch.rand(8, 8), torch.rand(8, 8, requires_grad=True)
    torch.compile(function, options=options)(x, w).sum().backward()
    torch.testing.assert_close(w.grad, torch.autograd.grad(function(x, w).sum(), w)[0])
    return w.grad.sum().item()


if __name__ == "__main__":
    # gcc's precompiled headers differ each time they are made, so what uses one never hits.
    torch._inductor.config.cpp_cache_precompile_headers = False
    print(train(), *compiles())
