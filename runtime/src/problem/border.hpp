// Padding that repeats the image's own pixels, where kernels know only zeros.
//
// Such a problem is a convolution with no padding, over a larger image. A plan copies any input
// that is not dense, and that copy draws the border as it goes. The input gradient is that of the
// larger image, folded back: each pixel gets the sum over all of its copies.
#pragma once

#include "problem/layout.hpp"

namespace halconv::runtime {

/// A problem with zeros for padding comes back as it is. An input gradient is left to be folded.
inline Shape over_padded_image(const Shape& shape) {
    Shape s = shape;
    s.padding_mode = HALCONV_PAD_ZEROS;
    if (!shape.repeats_pixels()) return s;
    s.height += s.pad_top + s.pad_bottom, s.width += s.pad_left + s.pad_right;
    s.pad_top = s.pad_bottom = s.pad_left = s.pad_right = 0;
    if (shape.is_input_gradient()) {
        s.output = {};
        return s;
    }
    const Extents strides = Layouts(shape).input.strides;
    s.input = {1, 0, {strides[0], strides[1], strides[2], strides[3]}};
    s.border = shape.padding_border();
    return s;
}

}  // namespace halconv::runtime
