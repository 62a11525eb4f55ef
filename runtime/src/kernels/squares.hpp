// How an FFT kernel cuts a problem up: into phases, its filter into parts, its image into squares.
#pragma once

#include <algorithm>

#include "halconv_kernel.h"
#include "problem/polyphase.hpp"

namespace halconv::runtime {

/// Whether the kernel takes strides, dilations and thin filters through problem/polyphase.hpp. A
/// kernel that confines its own NaNs does not, since it would take the taps of zero for real ones.
/// Nor does one for 16-bit tensors, since the phases are copies in float32 or float64.
inline bool takes_phases(const halconv_traits& traits) {
    return traits.method == HALCONV_METHOD_FFT && traits.needs_fix_up != 0 &&
           traits.type != HALCONV_FLOAT16;
}

/// A filter is lengthened along one axis only, and only if the other is long enough by itself.
PlainPhases phases_for(const halconv_traits& fft, const Shape& shape);

/// The problem that any kernel's pipeline is given.
Shape plain_shape(const halconv_traits& traits, const Shape& shape);

inline int square_height(const halconv_traits& fft) {
    return fft.transforms_rows_only != 0 ? 1 : fft.transform_size;
}

inline int square_width(const halconv_traits& fft) {
    return fft.transformed_columns > 0 ? fft.transformed_columns : fft.transform_size;
}

inline bool has_one_axis(const halconv_traits& fft) {
    return fft.transforms_rows_only != 0 || fft.transformed_columns > 0;
}

/// One axis, as Conv2dFft::Cuts has it.
struct SquareAxis {
    SquareAxis(int64_t length, int64_t longest_part, const PolyphaseAxis& axis, bool evenly);

    int64_t length;   ///< Of a square.
    int64_t parts;    ///< Of each phase of the filter,
    int64_t part;     ///< and their length.
    int64_t squares;  ///< That a phase of the outputs takes,
    int64_t step;     ///< and the outputs of each: as many as it can give, or `evenly` shared.
    /// The squares at one place, of all phases and parts, give this many of the problem's own
    /// outputs, and read no further than this many of its pixels.
    int64_t outputs, reach;
};

struct Squares {
    Squares(const halconv_traits& fft, const Shape& shape)
        : phases(phases_for(fft, shape)),
          down(square_height(fft), std::min(fft.filter_part, square_height(fft)), phases.down,
               fft.transformed_columns > 0),
          across(square_width(fft), fft.transformed_columns > 0 ? 1 : fft.filter_part,
                 phases.across, fft.transforms_rows_only != 0) {}

    double pixels() const { return static_cast<double>(down.length * across.length); }

    /// Of the sum at each frequency.
    int64_t terms() const { return phases.shape.group_inputs() * down.parts * across.parts; }

    PlainPhases phases;
    SquareAxis down, across;
};

}  // namespace halconv::runtime
