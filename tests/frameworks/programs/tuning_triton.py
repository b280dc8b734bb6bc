"""usage: tuning_triton.py GPU_MODEL

Triton's own tuner, on a GPU that is faked. Prints the best variant and how many were timed.
"""

import sys
from types import SimpleNamespace

import triton
import with_triton

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: with_triton.GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_device_interface=lambda: SimpleNamespace(get_device_name=lambda _: sys.argv[1]),
    )
)
timed = []


def time_variant(call, quantiles):
    call()
    timed.append(1)
    return [abs(len(timed) - 2)] * len(quantiles)


with_triton.scale.run = lambda x, N, num_warps, **_: with_triton.build(num_warps, N)
variants = [triton.Config({"N": 128}, num_warps=warps) for warps in (1, 2, 4, 8)]
tuner = triton.autotune(variants, key=["x"], do_bench=time_variant)(with_triton.scale)
tuner.run(0)
print(tuner.best_config.num_warps, len(timed))
