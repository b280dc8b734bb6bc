"""As with_triton.py, but a compile says that it has begun and then waits for a line of input."""

import triton
import with_triton

make_ir = triton.compiler.ASTSource.make_ir


def make_ir_when_told(*given):
    print("compiling", flush=True)
    if input() == "fail":
        raise ValueError("told to fail")
    return make_ir(*given)


triton.compiler.ASTSource.make_ir = make_ir_when_told
try:
    print(with_triton.build())
except ValueError:
    input()
