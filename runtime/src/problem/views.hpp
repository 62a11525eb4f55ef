// Other ways to state a forward problem, with the same terms in the same order.
//
// Kernels fill their tiles and vectors with the pixels of a row, so an image that is one pixel wide
// leaves most of them empty. Where the filter allows it, other pixels can be called a row instead.
#pragma once

#include <optional>
#include <vector>

#include "problem/job.hpp"

namespace halconv::runtime {

/// Only the sizes, and the strides of the input and output, differ. Each view keeps the problem's
/// own weight tensor, whose dense copy is also the view's dense weight.
std::vector<Job> other_views(const Job& job);

/// A batch of 1-D signals as the rows of one image, under the same filter of one row. That fills
/// the tiles of the channels-last kernels for depthwise and grouped layers.
std::optional<Job> signals_as_rows(const Job& job);

/// Under a filter of one column, the same problem with all rows and columns exchanged. Its images
/// need a transposing copy each way, unless they are one pixel wide. In return it suits the kernels
/// that are made for rows, such as the FFT along one axis.
std::optional<Job> transposed_view(const Job& job);

}  // namespace halconv::runtime
