// The same function as conv2d, factored through Fourier transforms. It has no scheduling in it.
#pragma once

#include "halconv/conv2d.hpp"
#include "halconv/fft.hpp"

namespace halconv {

/// How the convolution is factored. It changes the rounding, and nothing else about the result.
struct Factoring {
    int size = 0;         ///< The side of a square: a power of two.
    int filter_part = 0;  ///< A filter with a longer side is cut into parts no longer than this.
    int radix = 0;        ///< A transform longer than this takes two passes: a power of two.
    /// Terms with a filter of zeros bring their number to a multiple of this.
    int term_multiple = 1;
    /// Takes a complex product in three multiplications, with three sums, instead of four with two.
    bool three_products = false;
    /// Or keeps all four apart, which makes them one real matrix product, as tensor cores want.
    bool four_sums = false;
    /// Squares that lie side by side overlap. This transforms each of their columns only once.
    bool shares_columns = false;
    /// Transforms along the rows alone. A "square" is then `size` pixels of one row, and each row
    /// of the filter is a part of its own. That suits filters that are long and a few rows tall.
    bool rows_only = false;
    /// Above 0, it transforms down the columns alone, for filters that are tall and narrow. A
    /// "square" is then a strip of this many columns, which all meet the same filter.
    int columns_only = 0;

    bool has_one_axis() const { return rows_only || columns_only > 0; }
};

struct FftAxes : PassAxes {
    Halide::Var square{"square"};  ///< Over all images.
    Halide::Var term{"term"};
};

/// Overlap-save. The padded input is cut into overlapping squares. A square's circular correlation
/// with a filter is a product of their spectra, and wherever the filter does not wrap around, it is
/// the output. Summed over terms, that is a small matrix product at each frequency. A term is an
/// input channel, or one part of its filter.
///
/// The data are real, so a square's top half is taken as the real part of an array half as tall,
/// and its bottom half as the imaginary part. With the vertical frequencies shifted by a quarter,
/// that array's transform is the square's: what wraps around changes sign, and is not used anyway.
/// With `rows_only`, the left and right halves of a row are paired in the same way.
///
/// A transform spreads a NaN, an Inf or an overflow over its whole square, and always to the
/// square's first output. The plan looks there (survey.hpp), and has a direct kernel compute those
/// again.
///
/// Stride and dilation must be 1. The inherited `patch` and `sum` are not defined.
struct Conv2dFft : Conv2d, FftAxes {
    struct ScheduleAxes : Axes, FftAxes {};

    Conv2dFft(const Accepts& accepts, const Factoring& factoring, Border border);

    /// A 2-D transform. Forwards it is vertical first, and backwards horizontal first. Along one
    /// axis, `first` has no passes, and `second` has a line for each row or column of a square.
    struct SquareTransform {
        Transform first, second;

        std::vector<Pass> passes() const;
        /// Forwards, its result is the spectrum: `line` is the vertical frequency, and `element`
        /// and `strand` are the horizontal one.
        const Pass& last() const { return second.passes.back(); }
    };

    /// How one axis of the filter and of the output is cut up.
    struct Cuts {
        Cuts(const Halide::Expr& filter, Sizes filters, const Halide::Expr& outputs,
             const Factoring& factoring);

        Halide::Expr parts, part;    ///< How many parts the filter has, and their length.
        Halide::Expr squares, step;  ///< How many squares an image has, and the outputs of each.
        int longest_part, longest_step;
    };

    const int size;
    const bool rows_only, columns_only;
    const Cuts across, down;
    const Halide::Expr square_count, term_count;
    const Dft vertical, horizontal;

    /// With `shares_columns`, the input's squares and their vertical transform are as wide as the
    /// image. Their `term` and `square` then leave out the parts and the squares along a row.
    Halide::Func input_square{"input_square"};    ///< (x, y, term, square, g)
    Halide::Func filter_square{"filter_square"};  ///< (x, y, o, term, g): a part, then zeros.
    SquareTransform input_transform;              ///< Its batch is (term, square, g).
    SquareTransform filter_transform;             ///< Its batch is (o, term, g).

    Halide::RDom terms;
    Halide::Func product{"product"};  ///< (element, strand, line, o, square, g), over `terms`.
    /// With `four_sums`, the product's o and square are doubled, and these are its operands: along
    /// each, even places are real parts and odd ones imaginary. Their axes are the spectra's.
    Halide::Func input_parts{"input_parts"}, filter_parts{"filter_parts"};
    Halide::Func output_spectrum{"output_spectrum"};  ///< Its sums, as a complex number.
    SquareTransform output_transform;                 ///< Its batch is (o, square, g).

    // `unscaled` and the inherited `result` run over (x, y, o, g, square, strand): the
    // pixel in column x and row y * strands + strand of a square. With `rows_only`, x is 0, and
    // y * strands + strand is the column.
    Halide::Func unscaled{"unscaled"};  ///< What the transforms give. It needs no scale.
    int strand_outputs = 0;             ///< The extent of y.
    // `places` runs over those axes too. The output's update writes each to its place in an image.

private:
    struct Corner {
        Halide::Expr left, top, image;
    };
    struct Term {
        Halide::Expr left, top, channel;
    };

    Halide::Expr literal(double value) const { return constant(types.working(), value); }
    Corner corner_of(const Halide::Expr& which) const;
    Term current_term() const;
    void define_input();
    void define_shared_columns();
    void define_filter();
    Transform transform_columns(const std::string& name, const Halide::Func& squares,
                                const Lines& columns) const;
    SquareTransform transform(const std::string& name, const Halide::Func& squares,
                              const Lines& columns) const;
    Transform transform_row(const std::string& name, const Halide::Func& squares,
                            const Lines& columns) const;
    void define_product(bool three_products);
    void define_four_sums();
    SquareTransform inverse_transform() const;
    void define_inverse();
    void define_square_result();
    void define_scattered_output();
};

}  // namespace halconv
