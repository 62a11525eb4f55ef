// The gradient of the weight, as the forward sum under other indices. It has no scheduling in it.
#pragma once

#include "halconv/conv2d.hpp"

namespace halconv {

/// A weight's gradient is the sum, over every output pixel of every image, of that pixel's gradient
/// times the input that the weight met there. That is a convolution too, with the roles exchanged:
///
///                        forward                      here
///     a "pixel" (x, y)   an output pixel              a weight: x is its column, and y counts its
///                                                     rows through all input channels
///     a term (kx, ky)    a tap of the filter          a pixel of the output gradient
///     `filter`           the weight                   the output gradient
///     n                  an image                     a segment
///
/// The weights are few and their sums are long, so each sum is cut into segments. With the images
/// stacked on top of each other, a segment is a box of `segment_columns` by `segment_rows` terms.
/// `output` holds every segment's partial sums, and halconv/add_segments.hpp adds those up.
///
/// The flat index space has all of a filter's weights along x, and a segment's terms along k. So
/// has the im2col space, where a segment is `segment_rows` steps through all images' pixels. The
/// tensor `weight` holds the output gradient, as (pixel, output channel, group and image). If it is
/// channels-last, it has the axes of the input. The partial sums are never 16-bit floats.
struct WeightGradient : Conv2d {
    /// The extent of r.x is a multiple of `term_multiple`, so a schedule's split needs no guard.
    /// `step_rows` is for the banded and the bundled space. In the im2col space, a kernel that
    /// `rounds` takes each sum as one segment, and writes the gradient in the tensors' own type.
    WeightGradient(const Accepts& accepts, IndexSpace space, Border border, int term_multiple,
                   int step_rows = 1, bool rounds = false);

    /// (x, y, ky, g, n): the row of the input that row y of the weights slides along, for row ky of
    /// a segment. It starts under the segment's first column. Only the windowed space has it.
    Halide::Func line{"line"};

    // In the banded and the bundled space, the images are cut into boxes of `term_multiple` by
    // `step_rows` terms. A segment is a series of boxes, which r.z counts. These two are in the
    // tensors' own type, and `patch` and `filter` are the same, widened.
    Halide::Func window{"window"};  ///< (x, y, c, g, k, n): the input under box k of a segment.
    Halide::Func gradients{"gradients"};  ///< (x, y, o, g, k, n): that box of the output gradient.

private:
    /// Where a term lies in the output gradient.
    struct Place {
        Halide::Expr column, row, image;
        Halide::Expr in_batch, in_row;  ///< The last segments may overhang.
    };

    Place place_of(const Halide::Expr& column, const Halide::Expr& row) const;
    Halide::Expr gradient_at(const Place& place, const Halide::Expr& wanted, Border border) const;
    void define_windowed(Border border, int term_multiple);
    void define_flat(Border border, int term_multiple);
    void define_boxed(bool banded, int columns, int rows);
    void define_im2col(int term_multiple);
};

}  // namespace halconv
