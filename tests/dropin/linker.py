"""Links with cuda.core and compiles NVVM IR with cuda.bindings, and prints what they give."""

import hashlib
import sys
from pathlib import Path

from cuda.bindings import nvvm
from cuda.core import Linker, LinkerOptions, Program, ProgramOptions

SOURCES = [
    'extern __device__ float f(float); extern "C" __global__ void k(float* x) { *x = f(*x); }',
    "__device__ float f(float x) { return expf(x); }",
]


def with_core(kind):
    lto = kind == "ltoir" or None
    options = ProgramOptions(arch="sm_90", link_time_optimization=lto, relocatable_device_code=True)
    parts = [Program(source, "c++", options).compile(kind) for source in SOURCES]
    linker = Linker(*parts, options=LinkerOptions(arch="sm_90", link_time_optimization=lto))
    code = linker.link("cubin").code
    print(kind, hashlib.sha256(code).hexdigest(), linker.get_error_log(), linker.get_info_log())


def with_bindings(ir):
    program = nvvm.create_program()
    nvvm.add_module_to_program(program, ir, len(ir), "exp.ll")
    nvvm.compile_program(program, 1, ["-arch=compute_90"])
    ptx = bytearray(nvvm.get_compiled_result_size(program))
    nvvm.get_compiled_result(program, ptx)
    nvvm.destroy_program(program)
    print(ptx)


with_core("ltoir")
with_core("cubin")
with_bindings(Path(sys.argv[1]).read_bytes())
