"""Compiles a kernel template through cujit, and runs it with cuda.core."""

import cujit
import numpy as np
from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, ProgramOptions, launch

SOURCE = """
template <typename T>
__global__ void saxpy(T a, const T* x, T* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
"""

device = Device()
device.set_current()

options = ProgramOptions(arch=f"sm_{device.arch}", std="c++17")
result = cujit.Client().compile(SOURCE, options, name_expressions=["saxpy<float>"])
kernel = result.to_object_code().get_kernel("saxpy<float>")

n = 1024
buffers = [LegacyPinnedMemoryResource().allocate(4 * n) for _ in range(2)]
x, y = (np.from_dlpack(buffer).view(np.float32) for buffer in buffers)
x[:], y[:] = np.arange(n), 1

stream = device.create_stream()
launch(stream, LaunchConfig(grid=n // 256, block=256), kernel, np.float32(2), *buffers, np.int32(n))
stream.sync()

np.testing.assert_array_equal(y, 2 * x + 1)
print(f"saxpy is right; the compile was a {result.cache}")
