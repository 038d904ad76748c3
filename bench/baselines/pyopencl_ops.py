"""PyOpenCL on the workloads of ops.c that it has. Prints each one's name and median milliseconds."""
import os
import statistics
import time

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.algorithm import RadixSort, copy_if
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.scan import InclusiveScanKernel
from pyopencl.tools import ImmediateAllocator, MemoryPool

N, KEYS = 1 << 24, 1 << 22
wanted = os.environ.get("BENCH_DEVICE_NAME", "")
context = cl.Context([next(d for p in cl.get_platforms() for d in p.get_devices() if wanted in d.name)])
queue = cl.CommandQueue(context)
pool = MemoryPool(ImmediateAllocator(queue))
host = np.random.default_rng(1).integers(0, 1 << 32, N, dtype=np.uint32)
x = cla.to_device(queue, host, allocator=pool)
y, keys = cla.empty_like(x), x[:KEYS].copy()
total = host.sum(dtype=np.uint32)


def measure(name, work, right):
    ms = []
    for _ in range(4):  # the first compiles
        start = time.perf_counter()
        result = work()
        queue.finish()
        ms.append((time.perf_counter() - start) * 1e3)
    assert right(result), name
    print(f"{name} {statistics.median(ms[1:]):.2f}", flush=True)


affine = ElementwiseKernel(context, "uint *y, const uint *x", "y[i] = (x[i] * 3 + 1) * 5 + 7")
scan = InclusiveScanKernel(context, np.uint32, "a + b", "0")
sort = RadixSort(context, "uint *k", key_expr="k[i]", sort_arg_names=["k"])
measure("map", lambda: affine(y, x), lambda _: (y.get() == (host * 3 + 1) * 5 + 7).all())
measure("reduce", lambda: cla.sum(x, dtype=np.uint32), lambda r: r.get() == total)
measure("scan", lambda: scan(x, y, allocator=pool), lambda _: y.get()[-1] == total)
measure("filter", lambda: copy_if(x, "ary[i] < 0x80000000u"), lambda r: r[1].get() == (host < 1 << 31).sum())
measure("sort", lambda: sort(keys, key_bits=32, allocator=pool), lambda r: (r[0][0].get() == np.sort(host[:KEYS])).all())
