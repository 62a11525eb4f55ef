// Other ways to state a forward problem, with the same terms in the same order.
//
// Kernels fill their tiles and vectors with the pixels of a row, so an image that is one pixel wide
// leaves most of them empty. Where the filter allows it, other pixels can be called a row instead.
#pragma once

#include <vector>

#include "problem/layout.hpp"

namespace halconv::runtime {

/// Only the sizes and the strides of the input and output differ. A dense copy of the weight is the
/// same for each. With `keeps_batch`, they all have the problem's own images.
std::vector<Shape> other_views(const Shape& shape, bool keeps_batch);

}  // namespace halconv::runtime
