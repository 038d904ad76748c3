/* An upload and a download of 64 MiB at once, from and to pinned memory, on two
 * queues. Prints the sum of both directions in GB/s. */
#include "common.h"

enum { BYTES = 64 << 20, WORDS = BYTES / 4, ROUNDS = 15 };
static const size_t global_size = WORDS;
static cl_command_queue up, down;

static const char *check_source =
    "kernel void check(global const uint *data, uint seed, global uint *wrong)"
    "{ uint i = get_global_id(0); if (data[i] != (i + seed) * 2654435761u) atomic_inc(wrong); }";
static const char *generate_source =
    "kernel void generate(global uint *data, uint seed)"
    "{ uint i = get_global_id(0); data[i] = (i + seed) * 2654435761u; }";

static cl_uint word(cl_uint i, cl_uint seed) { return (i + seed) * 2654435761u; }

static cl_uint *new_pinned(void) {
    cl_int err;
    cl_mem m = new_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, BYTES);
    cl_uint *data = clEnqueueMapBuffer(up, m, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, &err);
    CK(err);
    return data;
}

static void run_kernel(cl_kernel k, cl_mem data, cl_uint seed) {
    CK(clSetKernelArg(k, 0, sizeof data, &data));
    CK(clSetKernelArg(k, 1, sizeof seed, &seed));
    CK(clEnqueueNDRangeKernel(up, k, 1, NULL, &global_size, NULL, 0, NULL, NULL));
    CK(clFinish(up));
}

int main(void) {
    open_device();
    up = new_queue(), down = new_queue();
    cl_kernel check = new_kernel(check_source, "check"), generate = new_kernel(generate_source, "generate");
    cl_mem in = new_buffer(CL_MEM_READ_WRITE, BYTES), out = new_buffer(CL_MEM_READ_WRITE, BYTES);
    cl_uint *sent = new_pinned(), *received = new_pinned(), wrong = 0;
    cl_mem wrong_count = new_buffer(CL_MEM_READ_WRITE, sizeof wrong);
    CK(clEnqueueWriteBuffer(up, wrong_count, CL_TRUE, 0, sizeof wrong, &wrong, 0, NULL, NULL));
    CK(clSetKernelArg(check, 2, sizeof wrong_count, &wrong_count));

    double times[1 + ROUNDS]; /* the first warms up */
    for (cl_uint round = 0; round <= ROUNDS; round++) {
        for (cl_uint i = 0; i < WORDS; i++) sent[i] = word(i, round);
        run_kernel(generate, out, ~round);

        double start = seconds();
        CK(clEnqueueWriteBuffer(up, in, CL_FALSE, 0, BYTES, sent, 0, NULL, NULL));
        CK(clFlush(up));
        CK(clEnqueueReadBuffer(down, out, CL_FALSE, 0, BYTES, received, 0, NULL, NULL));
        CK(clFlush(down));
        CK(clFinish(up));
        CK(clFinish(down));
        times[round] = seconds() - start;

        run_kernel(check, in, round);
        CK(clEnqueueReadBuffer(up, wrong_count, CL_TRUE, 0, sizeof wrong, &wrong, 0, NULL, NULL));
        for (cl_uint i = 0; i < WORDS; i++) wrong += received[i] != word(i, ~round);
        if (wrong) DIE("wrong result: %u words", wrong);
    }
    printf("duplex %g\n", 2.0 * BYTES / median(times + 1, ROUNDS) / 1e9);
}
