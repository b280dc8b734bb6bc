"""Runs a Numba kernel, which takes libNVVM and nvJitLink, and checks its numbers."""

import numpy
from numba import cuda


@cuda.jit
def square(numbers):
    numbers[cuda.grid(1)] **= 2


numbers = cuda.to_device(numpy.arange(8, dtype="float32"))
square[1, 8](numbers)
assert numbers.copy_to_host().tolist() == [i * i for i in range(8)]
