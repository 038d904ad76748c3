/* Shared by the baselines: OpenCL set-up, clocks and medians.
 *
 * A baseline prints one figure on each line, as "name value", and exits with
 * status 1 if a result is wrong. bench/compare runs them. */
#pragma once
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIE(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))
#define CK(call) do { \
    cl_int code_ = (call); \
    if (code_ != CL_SUCCESS) DIE("%s:%d: %s: %d", __FILE__, __LINE__, #call, code_); \
} while (0)

static cl_device_id device;
static cl_context context;

/* Reports whether d is the device named by $BENCH_DEVICE_NAME, if that is set. */
static inline int is_wanted(cl_device_id d) {
    char name[1024];
    const char *wanted = getenv("BENCH_DEVICE_NAME");
    CK(clGetDeviceInfo(d, CL_DEVICE_NAME, sizeof name, name, NULL));
    return !wanted || strstr(name, wanted);
}

static inline void open_device(void) {
    enum { MOST = 16 };
    cl_platform_id platforms[MOST];
    cl_device_id devices[MOST];
    cl_uint platform_count, device_count;
    CK(clGetPlatformIDs(MOST, platforms, &platform_count));
    for (cl_uint p = 0; p < platform_count && p < MOST && !device; p++) {
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST, devices, &device_count) != CL_SUCCESS) continue;
        for (cl_uint d = 0; d < device_count && d < MOST && !device; d++)
            if (is_wanted(devices[d])) device = devices[d];
    }
    if (!device) DIE("no such OpenCL device");
    cl_int err;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &err);
    CK(err);
}

static inline cl_command_queue new_queue(void) {
    cl_int err;
    cl_command_queue q = clCreateCommandQueue(context, device, 0, &err);
    CK(err);
    return q;
}

static inline cl_mem new_buffer(cl_mem_flags flags, size_t size) {
    cl_int err;
    cl_mem m = clCreateBuffer(context, flags, size, NULL, &err);
    CK(err);
    return m;
}

static inline cl_kernel new_kernel(const char *source, const char *name) {
    cl_int err;
    cl_program p = clCreateProgramWithSource(context, 1, &source, NULL, &err);
    CK(err);
    if (clBuildProgram(p, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(p, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        DIE("%s", log);
    }
    cl_kernel k = clCreateKernel(p, name, &err);
    CK(err);
    return k;
}

static inline void await(cl_event e) {
    CK(clWaitForEvents(1, &e));
    CK(clReleaseEvent(e));
}

static inline double seconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static inline int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Sorts v in place. */
static inline double median(double *v, int n) {
    qsort(v, n, sizeof *v, compare_doubles);
    return (v[(n - 1) / 2] + v[n / 2]) / 2;
}

/* Calls work for 0.15 s after a warm-up, as the Go side does. Returns the median
 * seconds of a call, and stores how many calls there were in all. */
static inline double repeat(void (*work)(void), unsigned *calls) {
    enum { FEWEST = 3, MOST = 1 << 20 };
    static double times[MOST];
    const double budget = 0.15;
    int n = 0;
    work(); /* drivers compile on first use */
    *calls = 1;
    for (double until = seconds() + budget / 5; seconds() < until; ++*calls) work();
    for (double until = seconds() + budget; n < FEWEST || (n < MOST && seconds() < until); ++*calls) {
        double start = seconds();
        work();
        times[n++] = seconds() - start;
    }
    return median(times, n);
}
