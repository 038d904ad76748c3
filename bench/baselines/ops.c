/* What hand-written kernels for a CPU device reach on six common operations: the limit for ready-made ones.
 *
 * 2^24 random uints (2^22 for sort), already on the device. Each work-item has a contiguous block and
 * there are no barriers. The figures are milliseconds. */
#include "common.h"

enum { N = 1 << 24, KEYS = 1 << 22, BLOCK = 1 << 15 };

static const char *source =
    "#define BLOCK (1 << 15)\n"
    "#define EACH size_t g = get_global_id(0); x += g * BLOCK;\n"
    "#define LOOP for (int i = 0; i < BLOCK; i++)\n"
    "kernel void map(global const uint *x, global uint *y, global uint *t, uint s) {"
    "    size_t i = get_global_id(0); y[i] = (x[i] * 3 + 1) * 5 + 7; }\n"
    "kernel void sums(global const uint *x, global uint *y, global uint *t, uint s) { EACH uint a = 0; LOOP a += x[i]; t[g] = a; }\n"
    "kernel void counts(global const uint *x, global uint *y, global uint *t, uint s) {"
    "    EACH uint a = 0; LOOP a += x[i] < 0x80000000u; t[g] = a; }\n"
    "kernel void starts(global const uint *x, global uint *y, global uint *t, uint n) {"
    "    uint a = 0; for (uint i = 0; i < n; i++) { uint v = t[i]; t[i] = a; a += v; } t[n] = a; }\n"
    "kernel void scan(global const uint *x, global uint *y, global uint *t, uint s) {"
    "    EACH y += g * BLOCK; uint a = t[g]; LOOP y[i] = a += x[i]; }\n"
    "kernel void keep(global const uint *x, global uint *y, global uint *t, uint s) { EACH uint at = t[g], end = t[g + 1];"
    "  for (int i = 0; at < end; i++) { y[at] = x[i]; at += x[i] < 0x80000000u; } }\n"
    "kernel void digits(global const uint *x, global uint *y, global uint *t, uint s) { EACH uint h[256] = {0}; LOOP h[x[i] >> s & 255]++;"
    "  for (int d = 0; d < 256; d++) t[d * get_global_size(0) + g] = h[d]; }\n"
    "kernel void spread(global const uint *x, global uint *y, global uint *t, uint s) { EACH uint h[256];"
    "  for (int d = 0; d < 256; d++) h[d] = t[d * get_global_size(0) + g]; LOOP y[h[x[i] >> s & 255]++] = x[i]; }\n"
    "kernel void bins(global const uint *x, global uint *y, global uint *t, uint n) { size_t d = get_global_id(0); uint a = 0;"
    "  for (uint i = 0; i < n; i++) a += t[d * n + i]; y[d] = a; }\n";

static cl_command_queue queue;
static cl_mem x, y, z, partial;
static cl_kernel map, sums, counts, starts, scan, keep, digits, spread, bins;
static cl_uint host[N], got[N];

static void launch(cl_kernel k, size_t items, cl_mem from, cl_mem to, cl_uint scalar) {
    const size_t one = 1;
    CK(clSetKernelArg(k, 0, sizeof from, &from));
    CK(clSetKernelArg(k, 1, sizeof to, &to));
    CK(clSetKernelArg(k, 2, sizeof partial, &partial));
    CK(clSetKernelArg(k, 3, sizeof scalar, &scalar));
    CK(clEnqueueNDRangeKernel(queue, k, 1, NULL, &items, k == map ? NULL : &one, 0, NULL, NULL));
}

static void do_map(void) { launch(map, N, x, y, 0); }
static void do_reduce(void) { launch(sums, N / BLOCK, x, y, 0), launch(starts, 1, x, y, N / BLOCK); }
static void do_scan(void) { do_reduce(), launch(scan, N / BLOCK, x, y, 0); }
static void do_filter(void) { launch(counts, N / BLOCK, x, y, 0), launch(starts, 1, x, y, N / BLOCK), launch(keep, N / BLOCK, x, y, 0); }
static void do_histogram(void) { launch(digits, N / BLOCK, x, y, 24), launch(bins, 256, x, y, N / BLOCK); }
static void do_sort(void) {
    cl_mem way[] = {x, z, y, z, y};
    for (int pass = 0; pass < 4; pass++) {
        launch(digits, KEYS / BLOCK, way[pass], way[pass + 1], 8 * pass);
        launch(starts, 1, x, y, KEYS / BLOCK * 256);
        launch(spread, KEYS / BLOCK, way[pass], way[pass + 1], 8 * pass);
    }
}

static void (*measured)(void);
static void finish_measured(void) {
    measured();
    CK(clFinish(queue));
}

static void measure(const char *name, void (*work)(void), cl_mem result, size_t words) {
    unsigned calls;
    measured = work;
    printf("%s %g\n", name, repeat(finish_measured, &calls) * 1e3);
    CK(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, 4 * words, got, 0, NULL, NULL));
}

#define EXPECT(right) do { if (!(right)) DIE("wrong result: %s", #right); } while (0)

int main(void) {
    cl_uint state = 1, total = 0, low = 0;
    for (int i = 0; i < N; i++) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        host[i] = state, total += state, low += state >> 24 == 0;
    }
    open_device();
    queue = new_queue();
    cl_program program;
    cl_int err;
    CK(clGetKernelInfo(map = new_kernel(source, "map"), CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
#define KERNEL(k) k = clCreateKernel(program, #k, &err); CK(err)
    KERNEL(sums); KERNEL(counts); KERNEL(starts); KERNEL(scan); KERNEL(keep); KERNEL(digits); KERNEL(spread); KERNEL(bins);
    x = new_buffer(0, sizeof host);
    y = new_buffer(0, sizeof host);
    z = new_buffer(0, 4 * KEYS);
    partial = new_buffer(0, 4 * (N / BLOCK * 256 + 1));
    CK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));

    measure("map", do_map, y, N);
    EXPECT(got[N - 1] == (host[N - 1] * 3 + 1) * 5 + 7);
    measure("reduce", do_reduce, partial, N / BLOCK + 1);
    EXPECT(got[N / BLOCK] == total);
    measure("scan", do_scan, y, N);
    EXPECT(got[N - 1] == total);
    measure("filter", do_filter, y, N);
    for (int i = 0, at = 0; i < N; i++) EXPECT(host[i] >= 0x80000000u || got[at++] == host[i]);
    measure("histogram", do_histogram, y, 256);
    EXPECT(got[0] == low);
    measure("sort", do_sort, y, KEYS);
    for (int i = 1; i < KEYS; i++) EXPECT(got[i - 1] <= got[i]);
}
