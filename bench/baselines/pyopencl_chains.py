"""The graph of chains.h in PyOpenCL, on one in-order queue. Prints us for each command."""

import os
import statistics
import sys
import time

import numpy as np
import pyopencl as cl

COMMANDS, MAX_CHAINS, BYTES, WORDS = 64, 8, 4096, 1024
BUDGET = 0.15
SOURCE = """kernel void add(global uint *acc, global const uint *a, global const uint *b)
{ size_t i = get_global_id(0); acc[i] += a[i] + b[i]; }"""

wanted = os.environ.get("BENCH_DEVICE_NAME", "")
context = cl.Context([d for p in cl.get_platforms() for d in p.get_devices() if wanted in d.name][:1])
queue = cl.CommandQueue(context)
add = cl.Program(context, SOURCE).build().add
buffers = [[cl.Buffer(context, cl.mem_flags.READ_WRITE, BYTES) for _ in range(3)] for _ in range(MAX_CHAINS)]
patterns = [np.uint32(step) for step in range(COMMANDS)]


def run_graph(chains):
    start = time.perf_counter()
    for i in range(COMMANDS):
        step, c = divmod(i, chains)
        a, b, acc = buffers[c]
        if step % 3 == 0:
            cl.enqueue_fill_buffer(queue, a, patterns[step], 0, BYTES)
        elif step % 3 == 1:
            cl.enqueue_copy(queue, b, a, byte_count=BYTES)
        else:
            add(queue, (WORDS,), None, acc, a, b)
    queue.finish()
    return time.perf_counter() - start


def repeat(chains, budget):
    times, until = [], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < until:
        times.append(run_graph(chains))
    return times


for chains in (1, MAX_CHAINS):
    for _, _, acc in buffers:
        cl.enqueue_fill_buffer(queue, acc, patterns[0], 0, BYTES)
    warm_up, times = repeat(chains, BUDGET / 5), repeat(chains, BUDGET)
    want = len(warm_up + times) * sum(2 * (step - 2) for step in range(2, COMMANDS // chains, 3))
    got = np.empty(WORDS, np.uint32)
    for _, _, acc in buffers[:chains]:
        cl.enqueue_copy(queue, got, acc)
        if (got != want).any():
            sys.exit(f"wrong result: got {got}, want {want}")
    print(f"chains{chains} {statistics.median(times) * 1e6 / COMMANDS}")
