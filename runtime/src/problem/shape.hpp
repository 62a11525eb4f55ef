// A problem that has been checked, with its padding resolved and its output size known.
#pragma once

#include <array>
#include <cstdint>

#include "halconv.h"

namespace halconv::runtime {

using Extents = std::array<int64_t, 4>;

/// Kernels index with 32 bits, and compute indices a little past a tensor's end before they clamp.
constexpr int64_t max_elements = (int64_t{1} << 31) - (int64_t{1} << 24);

struct Shape : halconv_problem {
    /// Throws an Error that names what is wrong. Afterwards `same_padding` is 0.
    explicit Shape(const halconv_problem& problem);

    int64_t output_height = 0, output_width = 0;

    int64_t group_inputs() const { return in_channels / groups; }
    int64_t group_outputs() const { return out_channels / groups; }
    /// Of one output's sum.
    int64_t terms() const { return group_inputs() * filter_height * filter_width; }
    /// False if there are no outputs, or no input channels: then no kernel runs.
    bool has_arithmetic() const { return batch > 0 && in_channels > 0 && out_channels > 0; }
    bool padded() const { return pad_top + pad_bottom + pad_left + pad_right > 0; }
    /// Of the direct sum.
    double flops() const;

    Extents input_extents() const { return {batch, in_channels, height, width}; }
    Extents weight_extents() const {
        return {out_channels, group_inputs(), filter_height, filter_width};
    }
    Extents bias_extents() const { return {out_channels, 1, 1, 1}; }
    Extents output_extents() const { return {batch, out_channels, output_height, output_width}; }
};

inline int64_t element_count(const Extents& extents) {
    return extents[0] * extents[1] * extents[2] * extents[3];
}

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

}  // namespace halconv::runtime
