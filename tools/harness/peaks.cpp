// A device's peaks. A CPU's clock, pipes and memory cannot be asked about, so its are measured.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "devices/thread_pool.hpp"
#include "testbed.hpp"

namespace halconv::harness {

namespace {

constexpr int chains = 12;          // Enough independent sums to hide the latency of each.
constexpr int rounds = 50'000'000;  // Long enough for the threads to settle on cores of their own.

/// Gives the multiply-adds done.
template <typename Vector>
__attribute__((always_inline)) inline double spin() {
    const volatile float seed =
        0.3F;  // Volatile, so the compiler can neither fold nor drop the loop.
    const Vector scale = Vector{} + seed, offset = scale + 1.1F;
    std::array<Vector, chains> sums{};
    for (Vector& sum : sums) sum += seed;
    for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
        for (Vector& sum : sums) sum = sum * scale + offset;
    }
    for (const Vector& sum : sums) {
        [[maybe_unused]] const volatile Vector kept = sum;
    }
    return 1.0 * chains * rounds * sizeof(Vector) / sizeof(float);
}

#if defined(__x86_64__)
using Floats16 = float __attribute__((vector_size(64)));
using Floats8 = float __attribute__((vector_size(32)));
__attribute__((target("avx512f"))) double spin_avx512() { return spin<Floats16>(); }
__attribute__((target("avx2,fma"))) double spin_avx2() { return spin<Floats8>(); }
double spin_widest(halconv_target best) {
    return best == HALCONV_TARGET_AVX512 ? spin_avx512() : spin_avx2();
}
#else
using Floats4 = float __attribute__((vector_size(16)));
double spin_widest(halconv_target /*best*/) { return spin<Floats4>(); }
#endif

}  // namespace

double peak_flops(const runtime::DeviceInfo& device) {
    if (device.gpu) return 2.0 * device.processors * device.fma_lanes * device.cycles_per_second;
    static const double measured = [&] {
        double best = 0;
        for (int attempt = 0; attempt < 5; ++attempt) {
            std::vector<double> done(device.processors);
            const auto start = std::chrono::steady_clock::now();
            runtime::parallel_for(device.processors, device.processors, [&](int thread) {
                done[thread] = spin_widest(device.targets.front());
            });
            const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
            best = std::max(best, 2 * done.front() * device.processors / seconds.count());
        }
        return best;
    }();
    return measured;
}

double peak_bandwidth(const runtime::DeviceInfo& device) {
    if (device.gpu) return device.bytes_per_second;
    static const double measured = [&] {
        constexpr size_t piece = size_t{1} << 20, pieces = 512;  // Far more than any cache holds.
        std::vector<char> source(piece * pieces, 1), target(piece * pieces);
        double least_ms = INFINITY;
        const auto copy = [&](int i) {
            std::memcpy(&target[i * piece], &source[i * piece], piece);
        };
        for (int attempt = 0; attempt < 3; ++attempt) {
            least_ms = std::min(least_ms, runtime::Rig().time([&] {
                runtime::parallel_for(pieces, device.processors, copy);
            }));
        }
        return 2e3 * piece * pieces / least_ms;
    }();
    return measured;
}

}  // namespace halconv::harness
