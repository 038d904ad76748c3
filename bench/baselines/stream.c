/* 1 GiB in 4 MiB chunks through out = in * 3 + 1, with three mapped slots. Prints GB/s.
 *
 *     stream [GB_PER_SECOND]
 *
 * The source copies each chunk out of a 256 MiB ring, and the sink, on a thread
 * of its own, copies it into another. With a rate, each also sleeps until a
 * device of that speed would have finished. Allocation is not timed. */
#include "common.h"
#include <pthread.h>
#include <semaphore.h>

enum { SLOTS = 3, CHUNK = 4 << 20, CHUNKS = 256, RING = 256 << 20 };
static const size_t words = CHUNK / 4;
static size_t chunks;
static double rate;
static cl_uint *input, *output;
static cl_kernel kernel;
static cl_command_queue up, run, down;
static sem_t empty, full;

/* Both buffers of a slot are mapped except while its kernel runs. */
static struct slot {
    cl_mem in, out;
    void *in_data, *out_data;
    cl_event in_ready, out_ready;
} slots[SLOTS];

/* Oversleeping is taken off the next sleep, so that the mean rate is exact. */
static void paced_copy(void *to, const void *from, double *overslept) {
    double start = seconds();
    memcpy(to, from, CHUNK);
    if (!rate) return;
    double due = start + CHUNK / rate - *overslept, left = due - seconds();
    if (left > 0) nanosleep(&(struct timespec){left, (left - (time_t)left) * 1e9}, NULL);
    *overslept = seconds() - due;
    if (*overslept > 1e-3) *overslept = 1e-3;
}

static size_t ring_index(size_t chunk) { return chunk * CHUNK % RING / 4; }

static void expect_word(size_t i) {
    if (output[i] != input[i] * 3 + 1) DIE("wrong result at word %zu", i);
}

static void *map(cl_command_queue q, cl_mem m, cl_map_flags flags, const cl_event *after, cl_event *done) {
    cl_int err;
    void *data = clEnqueueMapBuffer(q, m, !done, flags, 0, CHUNK, after != NULL, after, done, &err);
    CK(err);
    return data;
}

static void *drain(void *unused) {
    double overslept = 0;
    for (size_t i = 0; i < chunks; i++) {
        struct slot *s = &slots[i % SLOTS];
        sem_wait(&full);
        await(s->out_ready);
        paced_copy(output + ring_index(i), s->out_data, &overslept);
        expect_word(ring_index(i));
        sem_post(&empty);
    }
    return unused;
}

static void submit(struct slot *s) {
    cl_event ran;
    CK(clEnqueueUnmapMemObject(run, s->in, s->in_data, 0, NULL, NULL));
    CK(clEnqueueUnmapMemObject(run, s->out, s->out_data, 0, NULL, NULL));
    CK(clSetKernelArg(kernel, 0, sizeof s->in, &s->in));
    CK(clSetKernelArg(kernel, 1, sizeof s->out, &s->out));
    CK(clEnqueueNDRangeKernel(run, kernel, 1, NULL, &words, NULL, 0, NULL, &ran));
    s->in_data = map(up, s->in, CL_MAP_WRITE_INVALIDATE_REGION, &ran, &s->in_ready);
    s->out_data = map(down, s->out, CL_MAP_READ, &ran, &s->out_ready);
    CK(clReleaseEvent(ran));
    CK(clFlush(run));
    CK(clFlush(up));
    CK(clFlush(down));
}

static void stream(size_t count) {
    chunks = count;
    for (struct slot *s = slots; s < slots + SLOTS; s++) {
        s->in_data = map(up, s->in, CL_MAP_WRITE_INVALIDATE_REGION, NULL, NULL);
        s->out_data = map(down, s->out, CL_MAP_READ, NULL, NULL);
        s->in_ready = NULL;
    }
    pthread_t sink;
    if (sem_init(&empty, 0, SLOTS) || sem_init(&full, 0, 0) || pthread_create(&sink, NULL, drain, NULL))
        DIE("cannot start the sink");
    double overslept = 0;
    for (size_t i = 0; i < chunks; i++) {
        struct slot *s = &slots[i % SLOTS];
        sem_wait(&empty);
        if (s->in_ready) await(s->in_ready);
        paced_copy(s->in_data, input + ring_index(i), &overslept);
        submit(s);
        sem_post(&full);
    }
    pthread_join(sink, NULL);
    sem_destroy(&empty), sem_destroy(&full);
    for (struct slot *s = slots; s < slots + SLOTS; s++) {
        if (s->in_ready) await(s->in_ready);
        CK(clEnqueueUnmapMemObject(run, s->in, s->in_data, 0, NULL, NULL));
        CK(clEnqueueUnmapMemObject(run, s->out, s->out_data, 0, NULL, NULL));
    }
    CK(clFinish(run));
}

int main(int argc, char **argv) {
    rate = argc > 1 ? atof(argv[1]) * 1e9 : 0;
    open_device();
    kernel = new_kernel("kernel void transform(global const uint *in, global uint *out)"
                        "{ size_t i = get_global_id(0); out[i] = in[i] * 3 + 1; }", "transform");
    up = new_queue(), run = new_queue(), down = new_queue();
    input = aligned_alloc(4096, RING), output = aligned_alloc(4096, RING);
    if (!input || !output) DIE("out of memory");
    for (size_t i = 0; i < RING / 4; i++) input[i] = i;
    for (struct slot *s = slots; s < slots + SLOTS; s++) {
        s->in = new_buffer(CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, CHUNK);
        s->out = new_buffer(CL_MEM_WRITE_ONLY | CL_MEM_ALLOC_HOST_PTR, CHUNK);
    }
    stream(2 * SLOTS); /* warm-up */
    memset(output, 0xff, RING);

    double start = seconds();
    stream(CHUNKS);
    double time = seconds() - start;
    for (size_t i = 0; i < RING / 4; i++) expect_word(i);
    printf("rate %g\n", (double)CHUNKS * CHUNK / time / 1e9);
}
