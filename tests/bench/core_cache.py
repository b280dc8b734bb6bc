"""Prints the median seconds of a hit in cuda.core's file cache, for the source on standard input."""

import statistics
import sys
import tempfile
import time

from cuda.core import Program, ProgramOptions
from cuda.core.utils import FileStreamProgramCache

source = sys.stdin.read()
options = ProgramOptions(arch="sm_90")
with tempfile.TemporaryDirectory() as folder:
    cache = FileStreamProgramCache(folder)
    times = []
    for _ in range(3000):
        program = Program(source, "c++", options)
        start = time.perf_counter()
        program.compile("cubin", cache=cache)
        times.append(time.perf_counter() - start)
print(statistics.median(times))
