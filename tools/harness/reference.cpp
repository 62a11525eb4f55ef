#include "reference.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "devices/thread_pool.hpp"

namespace halconv::harness {

using runtime::Extents;
using runtime::Shape;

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

Operands Operands::random(const Shape& shape, uint64_t seed) {
    return {normal_values(runtime::element_count(shape.input_extents()), 3 * seed),
            normal_values(runtime::element_count(shape.weight_extents()), 3 * seed + 1),
            normal_values(shape.has_bias != 0 ? shape.bias_extents()[0] : 0, 3 * seed + 2)};
}

// Without the instruction, each fmaf is a library call. Under TSan, choosing a clone would crash.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define HALCONV_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define HALCONV_WITH_FMA
#endif

/// Zero outside the plane.
static float pixel(const float* plane, int64_t height, int64_t width, int64_t row, int64_t column) {
    const bool inside = row >= 0 && row < height && column >= 0 && column < width;
    return inside ? plane[row * width + column] : 0.0F;
}

/// Which of `size` pixels the padding repeats at an index. Zeros leave it outside.
static int64_t repeated(int32_t mode, int64_t index, int64_t size) {
    if (mode == HALCONV_PAD_ZEROS) return index;
    if (mode == HALCONV_PAD_REPLICATE || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    if (mode == HALCONV_PAD_CIRCULAR) return (index % size + size) % size;
    const int64_t edge_twice = mode == HALCONV_PAD_SYMMETRIC ? 1 : 0;
    while (index < 0 || index >= size)
        index = index < 0 ? -index - edge_twice : 2 * (size - 1) - index + edge_twice;
    return index;
}

static float input_pixel(const Shape& s, const float* plane, int64_t row, int64_t column) {
    return pixel(plane, s.height, s.width, repeated(s.padding_mode, row, s.height),
                 repeated(s.padding_mode, column, s.width));
}

HALCONV_WITH_FMA static Reference forward(const Shape& s, const Operands& operands,
                                          const Extents& place) {
    const auto [n, o, y, x] = place;
    const int64_t first_channel = n * s.in_channels + o / s.group_outputs() * s.group_inputs();
    const float* weight = &operands.weight[o * s.terms()];
    Reference sum{0, 0};
    for (int64_t c = 0; c < s.group_inputs(); ++c) {
        const float* plane = &operands.input[(first_channel + c) * s.height * s.width];
        for (int64_t ky = 0; ky < s.filter_height; ++ky) {
            for (int64_t kx = 0; kx < s.filter_width; ++kx, ++weight) {
                const float value =
                    input_pixel(s, plane, y * s.stride_y + ky * s.dilation_y - s.pad_top,
                                x * s.stride_x + kx * s.dilation_x - s.pad_left);
                sum = {std::fmaf(value, *weight, sum.ordered), sum.exact + double{value} * *weight};
            }
        }
    }
    return sum;
}

// The taps are taken backwards, and those that the stride steps over are left out.
HALCONV_WITH_FMA static Reference input_gradient(const Shape& s, const Operands& operands,
                                                 const Extents& place) {
    const auto [n, c, y, x] = place;
    const int64_t first_channel = c / s.group_inputs() * s.group_outputs();
    Reference sum{0, 0};
    for (int64_t o = first_channel; o < first_channel + s.group_outputs(); ++o) {
        const float* plane =
            &operands.input[(n * s.out_channels + o) * s.output_height * s.output_width];
        const float* filter = &operands.weight[(o * s.group_inputs() + c % s.group_inputs()) *
                                               s.filter_height * s.filter_width];
        for (int64_t ky = s.filter_height - 1; ky >= 0; --ky) {
            const auto row = std::div(y + s.pad_top - ky * s.dilation_y, s.stride_y);
            for (int64_t kx = s.filter_width - 1; row.rem == 0 && kx >= 0; --kx) {
                const auto column = std::div(x + s.pad_left - kx * s.dilation_x, s.stride_x);
                if (column.rem != 0) continue;
                const float value =
                    pixel(plane, s.output_height, s.output_width, row.quot, column.quot);
                const float weight = filter[ky * s.filter_width + kx];
                sum = {std::fmaf(value, weight, sum.ordered), sum.exact + double{value} * weight};
            }
        }
    }
    return sum;
}

/// The indices, from `-before` on, at which the padded axis holds a pixel.
static std::vector<int64_t> copies_of(int32_t mode, int64_t pixel, int64_t size, int64_t before,
                                      int64_t after) {
    std::vector<int64_t> copies;
    for (int64_t index = -before; index < size + after; ++index) {
        if (index == 0) index = pixel;
        if (repeated(mode, index, size) == pixel) copies.push_back(index);
        if (index == pixel) index = size - 1;
    }
    return copies;
}

static Reference folded_gradient(const Shape& s, const Operands& operands, const Extents& place) {
    if (!s.repeats_pixels()) return input_gradient(s, operands, place);
    const auto [n, c, y, x] = place;
    const auto columns = copies_of(s.padding_mode, x, s.width, s.pad_left, s.pad_right);
    Reference total{0, 0};
    for (const int64_t row : copies_of(s.padding_mode, y, s.height, s.pad_top, s.pad_bottom)) {
        for (const int64_t column : columns) {
            const Reference copy = input_gradient(s, operands, {n, c, row, column});
            total = {total.ordered + copy.ordered, total.exact + copy.exact};
        }
    }
    return total;
}

/// One segment's chain. Its rows are counted through all images.
HALCONV_WITH_FMA static Reference segment(const Shape& s, const Operands& operands,
                                          const Extents& place, int64_t top, int64_t left) {
    const auto [o, c, ky, kx] = place;
    const int64_t channel = o / s.group_outputs() * s.group_inputs() + c;
    Reference sum{0, 0};
    for (int64_t row = top; row < std::min(top + s.segments.rows, s.batch * s.output_height);
         ++row) {
        const auto [n, y] = std::div(row, s.output_height);
        const float* plane = &operands.input[(n * s.in_channels + channel) * s.height * s.width];
        const float* gradients =
            &operands.weight[((n * s.out_channels + o) * s.output_height + y) * s.output_width];
        for (int64_t x = left; x < std::min(left + s.segments.columns, s.output_width); ++x) {
            const float value =
                input_pixel(s, plane, y * s.stride_y + ky * s.dilation_y - s.pad_top,
                            x * s.stride_x + kx * s.dilation_x - s.pad_left);
            sum = {std::fmaf(value, gradients[x], sum.ordered),
                   sum.exact + double{value} * gradients[x]};
        }
    }
    return sum;
}

static Reference weight_gradient(const Shape& s, const Operands& operands, const Extents& place) {
    Reference total{0, 0};
    float bundle = 0;
    int members = 0;
    for (int64_t top = 0; top < s.batch * s.output_height; top += s.segments.rows) {
        for (int64_t left = 0; left < s.output_width; left += s.segments.columns) {
            const Reference sum = segment(s, operands, place, top, left);
            total.exact += sum.exact;
            bundle += sum.ordered;
            if (++members % 32 == 0) total.ordered += std::exchange(bundle, 0.0F);
        }
    }
    return {total.ordered + bundle, total.exact};
}

Extents place_of(const Extents& extents, int64_t index) {
    Extents place{};
    for (int axis = 3; axis >= 0; index /= extents[axis--]) place[axis] = index % extents[axis];
    return place;
}

Reference reference_output(const Shape& s, const Operands& operands, int64_t index) {
    constexpr std::array operations{forward, folded_gradient, weight_gradient};
    const Extents place = place_of(s.output_extents(), index);
    Reference sum{0, 0};
    if (s.has_arithmetic()) sum = operations.at(s.operation)(s, operands, place);
    if (s.has_bias != 0) {
        sum.ordered += operands.bias[place[1]];
        sum.exact += operands.bias[place[1]];
    }
    const runtime::Bounds bounds = s.bounds();
    const auto clamped = [&]<typename Real>(Real value) -> Real {
        if (value > bounds.high) value = bounds.high;
        return value <= bounds.low ? bounds.low : value;
    };
    return {clamped(sum.ordered), clamped(sum.exact), sum.exact};
}

}  // namespace halconv::harness
