"""Runs a function whose code for each device comes from Python, while XLA compiles it."""

import jax
import numpy as np
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding, PartitionSpec

rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
triple = custom_partitioning(lambda x: x * 3)
triple.def_partition(
    partition=lambda mesh, given, result: (mesh, lambda x: x * 3, rows, (rows,)),
    infer_sharding_from_operands=lambda mesh, given, result: rows,
    sharding_rule="i -> i",
)
assert (np.asarray(jax.jit(triple)(jax.device_put(np.ones(4, "float32"), rows))) == 3).all()
