"""Prints a compiled function's value, and how many functions XLA had to compile."""

import jax
import numpy as np
from jax._src import compiler

compiles = []
real_compile = compiler.backend_compile_and_load
compiler.backend_compile_and_load = lambda *given: compiles.append(1) or real_compile(*given)


@jax.jit
def loss(x):
    return jax.numpy.sin(x @ x).sum()


if __name__ == "__main__":
    print(loss(np.arange(16, dtype="float32").reshape(4, 4)))
    print(len(compiles))
