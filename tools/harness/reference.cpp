#include "reference.hpp"

#include <cmath>
#include <random>

#include "devices/thread_pool.hpp"

namespace halconv::harness {

namespace {

std::vector<float> normal_values(int64_t count, uint64_t seed) {
    constexpr int64_t chunk = 1 << 18;
    std::vector<float> values(count);
    runtime::parallel_for(static_cast<int>(runtime::divide_up(count, chunk)),
                          runtime::available_threads(), [&](int part) {
                              std::mt19937_64 bits((seed << 32) + part);
                              std::normal_distribution<float> normal;
                              const int64_t end = std::min(count, (part + 1) * chunk);
                              for (int64_t i = part * chunk; i < end; ++i) values[i] = normal(bits);
                          });
    return values;
}

}  // namespace

Operands Operands::random(const runtime::Shape& shape, uint64_t seed) {
    return {normal_values(runtime::element_count(shape.input_extents()), 3 * seed),
            normal_values(runtime::element_count(shape.weight_extents()), 3 * seed + 1),
            normal_values(shape.has_bias != 0 ? shape.out_channels : 0, 3 * seed + 2)};
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
// Without the instruction, each fmaf is a library call. Under TSan, choosing a clone would crash.
__attribute__((target_clones("fma", "default")))
#endif
static Reference sum_terms(const runtime::Shape& s, const float* image, const float* weight,
                           int64_t y, int64_t x) {
    Reference sum{0, 0};
    for (int64_t c = 0; c < s.group_inputs(); ++c) {
        for (int64_t ky = 0; ky < s.filter_height; ++ky) {
            for (int64_t kx = 0; kx < s.filter_width; ++kx, ++weight) {
                const int64_t row = y * s.stride_y + ky * s.dilation_y - s.pad_top;
                const int64_t column = x * s.stride_x + kx * s.dilation_x - s.pad_left;
                const bool inside = row >= 0 && row < s.height && column >= 0 && column < s.width;
                const float value = inside ? image[(c * s.height + row) * s.width + column] : 0.0F;
                sum.ordered = std::fmaf(value, *weight, sum.ordered);
                sum.exact += double{value} * *weight;
            }
        }
    }
    return sum;
}

Reference reference_output(const runtime::Shape& s, const Operands& operands, int64_t index) {
    const int64_t x = index % s.output_width;
    const int64_t y = index / s.output_width % s.output_height;
    const int64_t o = index / s.output_width / s.output_height % s.out_channels;
    const int64_t n = index / s.output_width / s.output_height / s.out_channels;
    const int64_t first_channel = n * s.in_channels + o / s.group_outputs() * s.group_inputs();

    Reference sum = sum_terms(s, operands.input.data() + first_channel * s.height * s.width,
                              operands.weight.data() + o * s.terms(), y, x);
    if (s.has_bias != 0) {
        sum.ordered += operands.bias[o];
        sum.exact += operands.bias[o];
    }
    return sum;
}

}  // namespace halconv::harness
