// What a channels-last kernel needs of a problem and of its tensors.
#pragma once

#include <algorithm>

#include "halconv_kernel.h"
#include "problem/job.hpp"

namespace halconv::runtime {

/// How many of the problem's groups the kernel takes as one. That is 1 for any but a bundled
/// kernel, and 0 if there is no way to make whole vectors of the channels.
int64_t groups_per_bundle(const halconv_traits& traits, const Shape& shape);

/// The same problem with each bundle as one group.
Shape in_bundles(const halconv_traits& traits, Shape shape);

/// Whether the kernel is for dense layers. A plan then adds channels of zeros to make whole
/// vectors.
inline bool fills_vectors(const halconv_traits& traits) {
    return traits.index_space == HALCONV_SPACE_IM2COL || traits.dense_weight != 0 ||
           (traits.index_space == HALCONV_SPACE_BUNDLED && traits.group_inputs.max == INT32_MAX);
}

/// A number of channels, as the kernel is given it.
int64_t filled_up(const halconv_traits& traits, int64_t channels);

/// How the kernel cuts up a weight gradient's sums. A channels-last one that is not `ordered` takes
/// as many segments as fill the device once.
Segments segments_for(const halconv_traits& traits, const Shape& shape, int processors);

/// Whether the kernel would lose accuracy by adding too many terms inside its tensor cores.
bool has_too_long_a_chain(const halconv_traits& traits, const Shape& shape);

/// Whether a part of an aligned tensor is aligned too. Its own strides cannot tell, because it may
/// have only one image or row left.
inline bool starts_at_a_vector(const halconv_traits& traits, const Tensor& images) {
    return images.offset_step % std::max(traits.channel_lanes, 1) == 0;
}

/// The tensors of `shape` as any kernel takes them. Each is the job's own if that will do, and
/// otherwise describes the copy that is needed. A bundled weight gradient gets the problem
/// `in_bundles`. A copy may have more channels than the problem, by `filled_up`.
Job as_taken_by(const halconv_traits& traits, const Job& job, const Shape& shape);

}  // namespace halconv::runtime
