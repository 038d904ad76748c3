/* FFTW on 4,096 forward transforms of 1,024 points, from one array to another.
 * It has a thread for each core, and a measured plan, which is not timed. */
#include "common.h"
#include <complex.h>
#include <fftw3.h>
#include <unistd.h>

enum { POINTS = 1024, RUNS = 4096 };

static fftwf_plan plan;

static void transform(void) { fftwf_execute(plan); }

int main(void) {
    fftwf_complex *in = fftwf_alloc_complex(POINTS * RUNS), *out = fftwf_alloc_complex(POINTS * RUNS);
    if (!in || !out || !fftwf_init_threads()) DIE("cannot set FFTW up");
    fftwf_plan_with_nthreads(sysconf(_SC_NPROCESSORS_ONLN));
    int points = POINTS;
    plan = fftwf_plan_many_dft(1, &points, RUNS, in, NULL, 1, POINTS, out, NULL, 1, POINTS, FFTW_FORWARD, FFTW_MEASURE);
    for (int i = 0; i < POINTS * RUNS; i++) in[i] = CMPLXF(drand48(), drand48());

    unsigned calls;
    double elapsed = repeat(transform, &calls);
    for (int start = 0; start < POINTS * RUNS; start += POINTS) {
        double complex want = 0, root = 1; /* at a quarter of the rate, the roots are the powers of -i */
        for (int t = 0; t < POINTS; t++, root *= -I) want += in[start + t] * root;
        if (!(cabs(out[start + POINTS / 4] - want) < 1e-3)) DIE("wrong result");
    }
    printf("fft1024 %g\n", elapsed * 1e3);
}
