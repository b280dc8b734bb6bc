"""usage: with_triton.py [WARPS...]

Compiles a kernel for a named target, which needs no GPU. Prints a digest of each variant's files.
"""

import hashlib
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def scale(x, N: tl.constexpr):
    at = x + tl.arange(0, N)
    tl.store(at, tl.load(at) * 2)


def build(warps=4, size=128):
    signature = {"x": "*fp32", "N": "constexpr"}
    source = triton.compiler.ASTSource(scale, signature, {"N": size})
    kernel = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps})
    assert kernel.asm["cubin"].startswith(b"\x7fELF")
    return hashlib.sha256(repr([kernel.metadata, sorted(kernel.asm.items())]).encode()).hexdigest()


if __name__ == "__main__":
    for warps in sys.argv[1:] or [4]:
        print(build(int(warps)))
