// Boost.Compute on the workloads of ops.c that it has. Prints each one's name and median milliseconds.
#define CL_TARGET_OPENCL_VERSION 300
#include <algorithm>
#include <boost/compute/algorithm.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/lambda.hpp>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <vector>
namespace bc = boost::compute;

template <class Setup, class Work> void measure(const char *name, bc::command_queue &q, Setup setup, Work work) {
    std::vector<double> ms;
    for (int round = -1; round < 5; round++) { // round -1 compiles
        setup();
        q.finish();
        auto start = std::chrono::steady_clock::now();
        work();
        q.finish();
        if (round >= 0) ms.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(ms.begin(), ms.end());
    printf("%s %.2f\n", name, ms[ms.size() / 2]);
}

static void expect(bool right, const char *name) {
    if (!right) fprintf(stderr, "%s: WRONG\n", name), exit(1);
}

int main() {
    const size_t n = 1 << 24, keys = 1 << 22;
    std::vector<uint32_t> host(n);
    uint32_t state = 1;
    for (auto &v : host) state ^= state << 13, state ^= state >> 17, state ^= state << 5, v = state;
    if (const char *name = getenv("BENCH_DEVICE_NAME")) setenv("BOOST_COMPUTE_DEFAULT_DEVICE", name, 1);
    auto &q = bc::system::default_queue();
    bc::vector<uint32_t> x(host.begin(), host.end(), q), y(n), total(1);
    using bc::lambda::_1;
    auto nothing = [] {};
    uint32_t sum = std::accumulate(host.begin(), host.end(), 0u);

    measure("map", q, nothing, [&] { bc::transform(x.begin(), x.end(), y.begin(), (_1 * 3u + 1u) * 5u + 7u, q); });
    expect(y[n - 1] == (host[n - 1] * 3 + 1) * 5 + 7, "map");
    measure("reduce", q, nothing, [&] { bc::reduce(x.begin(), x.end(), total.begin(), q); });
    expect(total[0] == sum, "reduce");
    measure("scan", q, nothing, [&] { bc::inclusive_scan(x.begin(), x.end(), y.begin(), q); });
    expect(y[n - 1] == sum, "scan");
    size_t kept = 0;
    measure("filter", q, nothing, [&] { kept = bc::copy_if(x.begin(), x.end(), y.begin(), _1 < 0x80000000u, q) - y.begin(); });
    expect(kept == (size_t)std::count_if(host.begin(), host.end(), [](uint32_t v) { return v < 0x80000000u; }), "filter");
    measure("sort", q, [&] { bc::copy_n(x.begin(), keys, y.begin(), q); }, [&] { bc::sort(y.begin(), y.begin() + keys, q); });
    expect(bc::is_sorted(y.begin(), y.begin() + keys, q), "sort");
}
