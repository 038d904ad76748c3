/* The least that OpenCL costs from C.
 *
 *     floor chains     us for each command of chains.h: one in-order queue, no events
 *     floor latency    us from enqueueing one kernel until clWaitForEvents returns */
#include "chains.h"

static struct { cl_mem a, b, acc; cl_kernel kernel; } chain[MAX_CHAINS];
static const size_t global_size = WORDS;
static cl_command_queue queue;
static int chains;

static void fill(cl_mem m, cl_uint value) {
    CK(clEnqueueFillBuffer(queue, m, &value, sizeof value, 0, BYTES, 0, NULL, NULL));
}

static void launch(int c, cl_event *done) {
    CK(clSetKernelArg(chain[c].kernel, 0, sizeof(cl_mem), &chain[c].acc));
    CK(clSetKernelArg(chain[c].kernel, 1, sizeof(cl_mem), &chain[c].a));
    CK(clSetKernelArg(chain[c].kernel, 2, sizeof(cl_mem), &chain[c].b));
    CK(clEnqueueNDRangeKernel(queue, chain[c].kernel, 1, NULL, &global_size, NULL, 0, NULL, done));
}

static void run_graph(void) {
    for (int i = 0; i < COMMANDS; i++) {
        int c = i % chains, step = i / chains;
        switch (step % 3) {
        case FILL: fill(chain[c].a, step); break;
        case COPY: CK(clEnqueueCopyBuffer(queue, chain[c].a, chain[c].b, 0, 0, BYTES, 0, NULL, NULL)); break;
        case KERNEL: launch(c, NULL); break;
        }
    }
    CK(clFinish(queue));
}

static void run_one(void) {
    cl_event done;
    launch(0, &done);
    await(done);
}

/* Returns the median microseconds of work, each call of which must add each_call to acc. */
static double measure(void (*work)(void), cl_uint each_call) {
    for (int c = 0; c < chains; c++) fill(chain[c].acc, 0), fill(chain[c].a, 1), fill(chain[c].b, 2);
    CK(clFinish(queue));
    unsigned calls;
    double time = repeat(work, &calls);
    for (int c = 0; c < chains; c++) {
        cl_uint acc[WORDS];
        CK(clEnqueueReadBuffer(queue, chain[c].acc, CL_TRUE, 0, BYTES, acc, 0, NULL, NULL));
        expect_words(acc, calls * each_call);
    }
    return time * 1e6;
}

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "chains") && strcmp(argv[1], "latency"))) DIE("usage: floor chains|latency");
    open_device();
    queue = new_queue();
    cl_program program;
    CK(clGetKernelInfo(new_kernel(add_source, "add"), CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    for (int c = 0; c < MAX_CHAINS; c++) {
        cl_int err;
        chain[c].kernel = clCreateKernel(program, "add", &err);
        CK(err);
        chain[c].a = new_buffer(CL_MEM_READ_WRITE, BYTES);
        chain[c].b = new_buffer(CL_MEM_READ_WRITE, BYTES);
        chain[c].acc = new_buffer(CL_MEM_READ_WRITE, BYTES);
    }
    if (!strcmp(argv[1], "latency")) {
        chains = 1;
        printf("wait %g\n", measure(run_one, 3));
        return 0;
    }
    for (chains = 1; chains <= MAX_CHAINS; chains *= MAX_CHAINS)
        printf("chains%d %g\n", chains, measure(run_graph, gain(chains)) / COMMANDS);
}
