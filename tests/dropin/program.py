"""Compiles with cuda.bindings and cuda.core, and prints what they give."""

import hashlib
import sys

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions

SOURCE = (
    '#include "value.h"\ntemplate <class T> __global__ void put(T* p) { int unused; *p = VALUE; }'
)


def with_bindings():
    _, program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"put.cu", 0, [], [])
    nvrtc.nvrtcAddNameExpression(program, b"put<int>")
    print(nvrtc.nvrtcVersion(), nvrtc.nvrtcGetSupportedArchs())
    print(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_80"]))
    print(nvrtc.nvrtcGetLoweredName(program, b"put<int>"))
    for kind in ["CUBIN", "PTX", "ProgramLog"]:
        data = b" " * getattr(nvrtc, f"nvrtcGet{kind}Size")(program)[1]
        getattr(nvrtc, f"nvrtcGet{kind}")(program, data)
        print(kind, hashlib.sha256(data).hexdigest())
    nvrtc.nvrtcDestroyProgram(program)


def with_core():
    for target in ["cubin", "ltoir"]:
        options = ProgramOptions(arch="sm_90", link_time_optimization=target == "ltoir" or None)
        code = Program(SOURCE, "c++", options).compile(
            target, name_expressions=["put<float>"], logs=sys.stdout
        )
        print(target, hashlib.sha256(code.code).hexdigest(), code.symbol_mapping)


with_bindings()
with_core()
