// Finds the outputs of an FFT that may not be within `rtol`. It has no scheduling in it.
#pragma once

#include "halconv/conv2d.hpp"

namespace halconv {

/// Takes an FFT's outputs, `estimate`, and turns the doubtful ones into NaN where they lie. The
/// plan then computes every NaN again by the direct sum.
///
/// An FFT's error is about the same all over a square. It is at most a few roundings of the largest
/// output that the square's input and the filter could give, which is the product of their L2
/// norms. So an output is doubtful if it is below `threshold`, which is that error over rtol.
struct Guard : Conv2d {
    /// The sum of squares of a rectangle of values. It is a double, for the sake of the range.
    struct Energy {
        Halide::Func partial;  ///< (x, c, item, g): of one lane's columns, over `turns`.
        Halide::RDom turns, lanes;
        Halide::Func total;  ///< (c, item, g), over `lanes`.
    };

    /// Each sum of squares is made of `lanes` partial sums.
    Guard(const Types& types, int lanes, Border border);

    Halide::Var item{"item"}, square{"square"};

    Energy input_energy, filter_energy;  ///< An item is a square, or an output channel.
    Halide::RDom channels;
    Halide::Func energy{"energy"};  ///< (square, o, g): their products, summed over `channels`.
    Halide::Func threshold{"threshold"};  ///< (square, o, g), as the bits of an element.
    /// (x, y, o, g, n): the threshold of a column, where y counts the rows of squares.
    Halide::Func column_threshold{"column_threshold"};

private:
    Energy energy_of(const std::string& name, const Halide::Func& values, const Halide::Expr& width,
                     const Halide::Expr& height) const;
    void define_threshold();
    void define_marked_output();

    int lanes_;
    Halide::Expr square_size_;
    Halide::Expr square_rows_, square_columns_;  ///< The outputs of one square.
    Halide::Expr across_, down_;                 ///< How many squares an image has.
};

}  // namespace halconv
