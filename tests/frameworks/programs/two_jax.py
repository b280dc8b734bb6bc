"""usage: two_jax.py PORT RANK

One of the two processes of a job. Prints the sum of an array that they share.
"""

import sys

import jax
import numpy as np
import with_jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.config.update("jax_cpu_collectives_implementation", "gloo")
address, rank = f"127.0.0.1:{sys.argv[1]}", int(sys.argv[2])
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
with_jax.loss(np.ones((4, 4), "float32"))
rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
shared = jax.make_array_from_process_local_data(rows, np.full(4, rank + 1.0, "float32"))
print("sum", jax.jit(jax.numpy.sum)(shared))
