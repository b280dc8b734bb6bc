"""Stands in for a program that is slow to start: compiles eight kernels with NVRTC, and times that.

It knows nothing of cujit and needs no GPU. NVRTC 13 comes from pip's packages, or else the system.
"""

import ctypes
import hashlib
import sys
import time
from pathlib import Path

LIBRARY = "libnvrtc.so.13"
SOURCE = b"""
extern "C" __global__ void series(float* x) {
  float sum = 0;
#pragma unroll
  for (int i = 1; i <= TERMS; ++i) sum += sinf(i * x[threadIdx.x]) / i;
  x[threadIdx.x] = sum;
}
"""


def load_nvrtc() -> ctypes.CDLL:
    from_pip = (Path(folder, "nvidia/cu13/lib", LIBRARY) for folder in sys.path)
    return ctypes.CDLL(next((str(path) for path in from_pip if path.exists()), LIBRARY))


def check(result: int) -> None:
    if result != 0:
        sys.exit(f"NVRTC failed with result {result}")


def compile_series(nvrtc: ctypes.CDLL, terms: int) -> bytes:
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    flags = (ctypes.c_char_p * 2)(b"-arch=sm_90", b"-DTERMS=%d" % terms)
    check(nvrtc.nvrtcCreateProgram(ctypes.byref(program), SOURCE, b"series.cu", 0, None, None))
    check(nvrtc.nvrtcCompileProgram(program, len(flags), flags))
    check(nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)))
    cubin = ctypes.create_string_buffer(size.value)
    check(nvrtc.nvrtcGetCUBIN(program, cubin))
    check(nvrtc.nvrtcDestroyProgram(ctypes.byref(program)))
    return cubin.raw


def main() -> None:
    nvrtc = load_nvrtc()
    start = time.perf_counter()
    cubins = [compile_series(nvrtc, terms) for terms in range(1, 9)]
    seconds = time.perf_counter() - start
    checksum = hashlib.sha256(b"".join(cubins)).hexdigest()[:12]
    print(f"{len(cubins)} kernels in {seconds:.3f} s, checksum {checksum}")


if __name__ == "__main__":
    main()
