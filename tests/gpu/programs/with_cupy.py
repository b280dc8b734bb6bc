"""An ordinary CuPy program of some 50 kernels. Checks them against NumPy, and prints the NVRTC calls
it made and the seconds inside them."""

import time

import cupy
import cupy.cuda.compiler
import numpy


class Timed:
    def __init__(self, module):
        self.module, self.seconds, self.compiles = module, 0.0, 0

    def __getattr__(self, name):
        function = getattr(self.module, name)
        if isinstance(function, type) or not callable(function):
            return function

        def timed(*arguments):
            self.compiles += name == "compileProgram"
            start = time.perf_counter()
            try:
                return function(*arguments)
            finally:
                self.seconds += time.perf_counter() - start

        return timed


nvrtc = cupy.cuda.compiler.nvrtc = Timed(cupy.cuda.compiler.nvrtc)

OPERATIONS = [
    lambda xp, x: x * x + x,
    lambda xp, x: xp.exp(-x) / xp.sqrt(x),
    lambda xp, x: xp.sin(x) - xp.tanh(x),
    lambda xp, x: x.sum(axis=0),
    lambda xp, x: x.mean(),
    lambda xp, x: x.var(axis=1),
    lambda xp, x: xp.abs(x).max(axis=0),
    lambda xp, x: xp.cumsum(x, axis=1),
    lambda xp, x: xp.where(xp.abs(x) > 0.5, x, 0),
    lambda xp, x: x.T.copy()[::2],
]
for dtype in ["float32", "float64", "complex64"]:
    host = numpy.linspace(0.1, 2, 64 * 32).reshape(64, 32).astype(dtype)
    for operation in OPERATIONS:
        numpy.testing.assert_allclose(
            operation(cupy, cupy.asarray(host)).get(), operation(numpy, host), rtol=1e-3, atol=1e-5
        )

# Relocatable code, for which CuPy looks for libcudadevrt.a beside NVRTC.
source = 'extern "C" __global__ void put(int* x) { *x = 7; }'
cell = cupy.zeros(1, "int32")
cupy.RawModule(code=source, options=("-dc",)).get_function("put")((1,), (1,), (cell,))
assert cell.get()[0] == 7
print(nvrtc.compiles, nvrtc.seconds)
