// A problem that has been checked, with its padding resolved and its output size known.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "halconv_kernel.h"

namespace halconv::runtime {

using Extents = std::array<int64_t, 4>;

/// Kernels index with 32 bits, and compute indices a little past a tensor's end before they clamp.
constexpr int64_t max_elements = (int64_t{1} << 31) - (int64_t{1} << 24);

/// In the order of halconv_type. Only a mask has the last one.
enum class ElementType { float32, float16, bfloat16, float64, byte };

/// How a weight gradient's sums are cut up. With the images stacked on top of each other, each
/// segment is a box of the output gradient's pixels.
struct Segments {
    int64_t rows = 1, columns = 1, count = 1;
};

constexpr int64_t most_segments = int64_t{HALCONV_SUBTOTAL_SIZE} * HALCONV_SUBTOTAL_SIZE;

/// Those of a clamp. Neither is a negative zero, so every device treats a zero alike.
struct Bounds {
    double low = -INFINITY, high = INFINITY;
};

/// The padding around an image, if it repeats the image's pixels.
struct Border {
    int32_t mode = HALCONV_PAD_ZEROS;
    int64_t top = 0, left = 0;

    explicit operator bool() const { return mode != HALCONV_PAD_ZEROS; }
};

/// The sizes are those of the forward convolution, whatever the operation.
struct Shape : halconv_problem {
    /// Throws an Error that names what is wrong. Afterwards `same_padding` is 0, and an input
    /// gradient may have a longer stride along an axis that has only one output.
    explicit Shape(const halconv_problem& problem);

    int64_t output_height = 0, output_width = 0;
    Segments segments;  ///< A slice keeps those of the whole problem.

    bool is_input_gradient() const { return operation == HALCONV_INPUT_GRADIENT; }
    bool is_weight_gradient() const { return operation == HALCONV_WEIGHT_GRADIENT; }

    ElementType element_type() const { return static_cast<ElementType>(type); }
    /// The type of the tensors that kernels are given: 16-bit floats are widened for them.
    ElementType working_type() const {
        return type == HALCONV_FLOAT64 ? ElementType::float64 : ElementType::float32;
    }
    ElementType sum_type() const { return long_sums != 0 ? ElementType::float64 : working_type(); }
    /// A float32 chain of a million positive terms is off by 1%, so beyond this it is not used.
    bool has_long_filter() const { return taps() > 16384; }
    /// Of one channel of a filter. A separable one has only a row and a column of them.
    int64_t taps() const {
        return separable != 0 ? filter_height + filter_width : filter_height * filter_width;
    }

    Bounds bounds() const { return has_clamp != 0 ? Bounds{clamp_low, clamp_high} : Bounds{}; }

    int64_t group_inputs() const { return in_channels / groups; }
    int64_t group_outputs() const { return out_channels / groups; }
    /// Of one output's sum. In a strided input gradient, that of the longest.
    int64_t terms() const;
    /// False if there are no outputs, or their sums have no terms: then no kernel runs.
    bool has_arithmetic() const { return batch > 0 && in_channels > 0 && out_channels > 0; }
    /// The convolutions of an input gradient may have a negative padding, which crops.
    bool padded() const { return pad_top != 0 || pad_left != 0 || pad_bottom > 0 || pad_right > 0; }
    bool repeats_pixels() const {
        return padding_mode != HALCONV_PAD_ZEROS && padded() && has_arithmetic();
    }
    Border border() const {
        return repeats_pixels() ? Border{padding_mode, pad_top, pad_left} : Border{};
    }
    /// Of the direct sum. Either gradient takes as many as the forward convolution.
    double flops() const;
    /// Of the two operands and the result.
    double elements() const;

    // Those of the forward convolution's tensors, and so of their gradients.
    Extents x_extents() const { return {batch, in_channels, height, width}; }
    Extents w_extents() const {
        if (separable != 0) return {out_channels, group_inputs(), 1, taps()};
        return {out_channels, group_inputs(), filter_height, filter_width};
    }
    Extents y_extents() const { return {batch, out_channels, output_height, output_width}; }

    // Those of the tensors that a run takes, as halconv_operation lists them.
    Extents input_extents() const { return is_input_gradient() ? y_extents() : x_extents(); }
    Extents weight_extents() const { return is_weight_gradient() ? y_extents() : w_extents(); }
    Extents bias_extents() const {
        return {is_input_gradient() ? in_channels : out_channels, 1, 1, 1};
    }
    Extents output_extents() const {
        if (is_weight_gradient()) return w_extents();
        return is_input_gradient() ? x_extents() : y_extents();
    }
};

/// Cuts a weight gradient's sums into about as many segments as are `wanted`, unless those would
/// have fewer than `least_terms`.
Segments cut_into_segments(const Shape& s, int64_t wanted, int64_t least_terms);

inline int64_t element_count(const Extents& extents) {
    return extents[0] * extents[1] * extents[2] * extents[3];
}

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

}  // namespace halconv::runtime
