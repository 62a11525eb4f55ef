// Padding that repeats the image's own pixels.
//
// Such a problem is a convolution with no padding, over a larger image. Some kernels draw that
// image's border as they load. For the others, a plan makes the image with a copy. The input
// gradient is that of the larger image, folded back: each pixel gets the sum over all its copies.
#pragma once

#include <algorithm>

#include "problem/shape.hpp"

namespace halconv::runtime {

/// A problem with zeros for padding comes back as it is.
inline Shape over_padded_image(const Shape& shape) {
    Shape s = shape;
    s.padding_mode = HALCONV_PAD_ZEROS;
    if (!shape.repeats_pixels()) return s;
    s.height += s.pad_top + s.pad_bottom, s.width += s.pad_left + s.pad_right;
    s.pad_top = s.pad_bottom = s.pad_left = s.pad_right = 0;
    return s;
}

/// Whether no pixel of the padding is a reflection of a reflection, or lies two periods away.
inline bool has_narrow_border(const Shape& s) {
    return std::max(s.pad_top, s.pad_bottom) < s.height &&
           std::max(s.pad_left, s.pad_right) < s.width;
}

}  // namespace halconv::runtime
