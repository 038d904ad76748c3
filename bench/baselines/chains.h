/* The graph of 64 commands on 4 KiB buffers: one chain of 64, or 8 chains of 8
 * submitted in turn. Step s of a chain is, by s % 3,
 *
 *     fill(a, s)    copy(a -> b)    kernel(acc += a + b) */
#pragma once
#include "common.h"

enum { COMMANDS = 64, MAX_CHAINS = 8, BYTES = 4096, WORDS = BYTES / 4 };
enum { FILL, COPY, KERNEL };

static const char *add_source =
    "kernel void add(global uint *acc, global const uint *a, global const uint *b)"
    "{ size_t i = get_global_id(0); acc[i] += a[i] + b[i]; }";

/* What one run of the graph adds to each word of each acc. */
static inline cl_uint gain(int chains) {
    cl_uint sum = 0;
    for (int step = KERNEL; step < COMMANDS / chains; step += 3) sum += 2 * (step - KERNEL);
    return sum;
}

static inline void expect_words(const cl_uint *acc, cl_uint want) {
    for (int i = 0; i < WORDS; i++)
        if (acc[i] != want) DIE("wrong result: word %d is %u, want %u", i, acc[i], want);
}
