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

/// Each group has one input channel, and the stride and the dilation are 1. Unlike Conv2d, it draws
/// every kind of border itself. On a CPU, all stages before `output` have the type of the sums.
struct Separable : Operands, Axes {
    using ScheduleAxes = Axes;

    Separable(const Accepts& accepts, Border border);

    Halide::RDom row_tap, column_tap;  ///< The terms of `across`, and of `down`.

    Halide::Func row_taps{"row_taps"}, column_taps{"column_taps"};  ///< (k, o, g)
    /// (x) and (y): the column and the row of the input that a place in the padded image shows.
    Halide::Func column{"column"}, row{"row"};
    Halide::Func padded{"padded"};  ///< (x, y, g, n): the input with its border.
    // The rest run over (x, y, o, g, n).
    Halide::Func across{"across"};  ///< The sum along a row.
    Halide::Func rows{"rows"};      ///< That sum, rounded as if it had been stored in a tensor.
    Halide::Func down{"down"};      ///< The sum along a column of `rows`.
    Halide::Func output{"output"};  ///< That sum plus the bias, clamped.
};

}  // namespace halconv
