/* The graph of chains.h as StarPU tasks with implicit data dependencies. Prints
 * us for each command, with the faster of synchronous and asynchronous tasks.
 *
 *     STARPU_OPENCL_ON_CPUS=1 STARPU_NCPU=0 starpu */
#include "chains.h"
#include <stdint.h>
#include <starpu.h>

enum { ACC, A, B, BUFFERS };
static cl_kernel kernel;
static int chains, async;
static struct starpu_codelet *codelets;
static starpu_data_handle_t handles[MAX_CHAINS][BUFFERS];

static void command(void *data[], void *arg) {
    cl_uint step = (uintptr_t)arg;
    const size_t global_size = WORDS;
    cl_command_queue q;
    starpu_opencl_get_current_queue(&q);
#define MEM(i) ((cl_mem)STARPU_VECTOR_GET_DEV_HANDLE(data[i]))
    switch (step % 3) {
    case FILL: CK(clEnqueueFillBuffer(q, MEM(0), &step, sizeof step, 0, BYTES, 0, NULL, NULL)); break;
    case COPY: CK(clEnqueueCopyBuffer(q, MEM(0), MEM(1), 0, 0, BYTES, 0, NULL, NULL)); break;
    case KERNEL:
        for (int i = 0; i < BUFFERS; i++) CK(clSetKernelArg(kernel, i, sizeof(cl_mem), &(cl_mem){MEM(i)}));
        CK(clEnqueueNDRangeKernel(q, kernel, 1, NULL, &global_size, NULL, 0, NULL, NULL));
    }
    if (!async) CK(clFinish(q));
}

static void run_graph(void) {
    for (int i = 0; i < COMMANDS; i++) {
        int c = i % chains, step = i / chains, first = step % 3 == KERNEL ? ACC : A;
        struct starpu_task *task = starpu_task_create();
        task->cl = &codelets[step % 3];
        task->cl_arg = (void *)(uintptr_t)step;
        for (int j = 0; j < task->cl->nbuffers; j++) task->handles[j] = handles[c][first + j];
        CK(starpu_task_submit(task));
    }
    starpu_task_wait_for_all();
}

static double measure(void) {
    char flags = async ? STARPU_OPENCL_ASYNC : 0;
#define CODELET(n, ...) {.opencl_funcs = {command}, .opencl_flags = {flags}, .nbuffers = n, .modes = {__VA_ARGS__}}
    codelets = (struct starpu_codelet[]){
        CODELET(1, STARPU_W), CODELET(2, STARPU_R, STARPU_W), CODELET(3, STARPU_RW, STARPU_R, STARPU_R)};
    static cl_uint host[MAX_CHAINS][BUFFERS][WORDS];
    memset(host, 0, sizeof host);
    for (int c = 0; c < chains; c++)
        for (int j = 0; j < BUFFERS; j++)
            starpu_vector_data_register(&handles[c][j], STARPU_MAIN_RAM, (uintptr_t)host[c][j], WORDS, sizeof(cl_uint));
    unsigned calls;
    double time = repeat(run_graph, &calls);
    for (int c = 0; c < chains; c++) {
        for (int j = 0; j < BUFFERS; j++) starpu_data_unregister(handles[c][j]);
        expect_words(host[c][ACC], calls * gain(chains));
    }
    return time * 1e6 / COMMANDS;
}

int main(void) {
    if (starpu_init(NULL) || !starpu_opencl_worker_get_count()) DIE("StarPU has no OpenCL worker");
    starpu_opencl_get_context(0, &context);
    starpu_opencl_get_device(0, &device);
    if (!is_wanted(device)) DIE("StarPU chose another device");
    kernel = new_kernel(add_source, "add");
    for (chains = 1; chains <= MAX_CHAINS; chains *= MAX_CHAINS) {
        double time[2];
        for (async = 0; async < 2; async++) time[async] = measure();
        printf("chains%d %g\n", chains, time[0] < time[1] ? time[0] : time[1]);
    }
    starpu_shutdown();
}
