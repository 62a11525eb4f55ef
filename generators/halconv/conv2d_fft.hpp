// The same function as conv2d, factored through Fourier transforms. It has no scheduling in it.
#pragma once

#include "halconv/conv2d.hpp"
#include "halconv/fft.hpp"

namespace halconv {

/// Overlap-save. The padded input is cut into overlapping squares of `size` pixels. A square's
/// circular correlation with a filter is a product of their spectra, and wherever the filter does
/// not wrap around, it is the output. Summed over input channels, that is a small matrix product at
/// each frequency. The data are real, so only the frequencies u <= size / 2 along a row are kept.
///
/// A transform spreads a NaN, an Inf or an overflow over its whole square. Outputs that come out
/// non-finite are therefore computed again by the inherited direct `sum`, which skips all others.
///
/// Stride and dilation must be 1, and the filter no larger than a square.
struct Conv2dFft : Conv2d {
    Conv2dFft(const Accepts& accepts, int size);

    /// A 1-D transform, and the Func that keeps its results along `axis`.
    struct Pass {
        Halide::Func kept;
        Halide::Var axis;
        int count = 0;  ///< How many results are kept.
        Transform transform;
    };

    // The product's axes have the direct sum's names, so that the same helpers can tile it.
    Halide::Var square = x;                    ///< Over all images.
    Halide::Var u = y;                         ///< Frequency along a row.
    Halide::Var v = n;                         ///< Frequency along a column.
    Halide::Var row{"row"}, column{"column"};  ///< Within a square.

    Halide::RDom channels;

    // All but the last hold (real, imaginary) pairs.
    Pass input_rows;                            ///< (square, c, u, row, g)
    Pass input_spectrum;                        ///< (square, c, u, v, g)
    Pass filter_rows;                           ///< (o, c, u, row, g)
    Pass filter_spectrum;                       ///< (o, c, u, v, g)
    Halide::Func input_factor{"input_factor"};  ///< The input's spectrum, with its edges repeated.
    Halide::Func filter_factor{"filter_factor"};  ///< The filters', likewise.
    Halide::Func product{"product"};              ///< (square, u, o, g, v): summed over `channels`.
    Halide::Func output_spectrum{"output_spectrum"};  ///< The finished product, on the same axes.
    Pass output_rows;                                 ///< (square, o, u, row, g)
    Pass output_squares;                              ///< (square, o, column, row, g)

private:
    void define_input_spectrum();
    void define_filter_spectrum(const Accepts& accepts);
    void define_product();
    void define_output_squares(const Accepts& accepts);
    void define_mended_output();

    int size_;
    Halide::Expr step_x_, step_y_;  ///< The outputs that one square yields.
    Halide::Expr across_, down_;    ///< Squares per image.
};

}  // namespace halconv
