"""An ordinary cuda.core program. Checks what its kernel writes."""

import numpy
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

SOURCE = "template <class T> __global__ void square(T* x) { x[threadIdx.x] *= x[threadIdx.x]; }"

device = Device()
device.set_current()
stream = device.create_stream()
options = ProgramOptions(arch=f"sm_{device.arch}")
code = Program(SOURCE, "c++", options).compile("cubin", name_expressions=["square<float>"])
buffer = LegacyPinnedMemoryResource().allocate(8 * 4)
numbers = numpy.from_dlpack(buffer).view("float32")
numbers[:] = range(8)
launch(stream, LaunchConfig(grid=1, block=8), code.get_kernel("square<float>"), buffer)
stream.sync()
assert numbers.tolist() == [i * i for i in range(8)]
