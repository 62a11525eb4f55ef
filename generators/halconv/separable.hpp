// A separable filter is the product of one row of taps and one column of taps, as a Gaussian is. It
// can be applied in two passes, which take width + height multiply-adds for each pixel instead of
// width * height:
//
//     across(x, y) = sum over k of padded(x + k, y) * row_taps(k)
//     down(x, y)   = sum over k of across(x, y + k) * column_taps(k)
//
// Where `across` is computed, and for how long it is kept, is the schedule's main choice.
#pragma once

#include "halconv/conv2d.hpp"

namespace halconv {

/// Each group has one input channel, and the stride and the dilation are 1. It takes every padding
/// mode. On a CPU, all stages before `output` have the type of the sums.
struct Separable : Operands, Axes {
    using ScheduleAxes = Axes;

    /// With `subtotal_terms` above 0, each pass adds its terms in runs of that many, and then adds
    /// up those subtotals. The rounding error of a long filter is then that of a short one.
    Separable(const Accepts& accepts, Border border, int subtotal_terms = 0);

    /// The terms of `across` and of `down`. With subtotals, they count those instead.
    Halide::RDom row_tap, column_tap;

    Halide::Func row_taps{"row_taps"}, column_taps{"column_taps"};  ///< (k, o, g)
    Halide::Func padded{"padded"};  ///< (x, y, g, n): the input with its border.
    // The rest run over (x, y, o, g, n).
    Halide::Func across{"across"};  ///< The sum along a row.
    Halide::Func rows{"rows"};      ///< That sum, rounded as if it had been stored in a tensor.
    Halide::Func down{"down"};      ///< The sum along a column of `rows`.
    Halide::Func output{"output"};  ///< That sum plus the bias, clamped.

    /// (x, y, k, o, g, n): subtotal number k of each pass, if it has any.
    Halide::Func across_subtotal{"across_subtotal"}, down_subtotal{"down_subtotal"};
};

}  // namespace halconv
