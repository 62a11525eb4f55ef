// How an FFT kernel cuts a problem up: into phases, its filter into parts, its image into squares.
#pragma once

#include "halconv_kernel.h"
#include "problem/polyphase.hpp"

namespace halconv::runtime {

/// Whether the kernel takes strides, dilations and thin filters through problem/polyphase.hpp. A
/// kernel that confines its own NaNs does not, since it would take the taps of zero for real ones.
inline bool takes_phases(const halconv_traits& traits) {
    return traits.method == HALCONV_METHOD_FFT && traits.needs_fix_up != 0;
}

/// A filter is lengthened along one axis only, and only if the other is long enough by itself.
Polyphase phases_for(const halconv_traits& fft, const Shape& shape);

/// The problem that any kernel's pipeline is given.
Shape plain_shape(const halconv_traits& traits, const Shape& shape);

/// One axis, as Conv2dFft::Cuts has it.
struct SquareAxis {
    SquareAxis(const halconv_traits& fft, const PolyphaseAxis& axis);

    int64_t parts;    ///< Of each phase of the filter.
    int64_t step;     ///< The outputs that a square gives,
    int64_t squares;  ///< and how many squares a phase of the outputs takes.
    /// The squares at one place, of all phases and parts, give this many of the problem's own
    /// outputs, and read no further than this many of its pixels.
    int64_t outputs, reach;
};

struct Squares {
    Squares(const halconv_traits& fft, const Shape& shape)
        : phases(phases_for(fft, shape)), down(fft, phases.down), across(fft, phases.across) {}

    /// Of the sum at each frequency.
    int64_t terms() const { return phases.shape.group_inputs() * down.parts * across.parts; }

    Polyphase phases;
    SquareAxis down, across;
};

}  // namespace halconv::runtime
