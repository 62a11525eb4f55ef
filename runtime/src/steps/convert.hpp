// One gather from the frame's input to its output. It can change the type and layout, flip a
// filter, draw a border and clamp. generators/halconv/convert.hpp has the kernel.
#pragma once

#include "halconv_kernel.h"
#include "problem/job.hpp"
#include "problem/phases.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

struct Conversion {
    /// They have the same extents, unless there is a border. On a GPU the target may also have more
    /// channels, which get zeros.
    Tensor source, target;
    Border border;
    halconv_effect effect = HALCONV_EFFECT_NONE;
    Bounds bounds;
};

/// Images beyond 32-bit indices go in slices.
StepPtr convert(const Device& device, const Conversion& conversion);

/// Makes the dense weight of one of an input gradient's convolutions from the caller's `weight`.
StepPtr flip_taps(const Device& device, const Tensor& weight, const Phases& phases,
                  const PhasePart& part);

/// Makes a dense channels-last weight from one that has `Job::own_group_stride`.
StepPtr gather_groups(const Device& device, const Job& job);

/// From the gradient of a weight whose groups were put together in bundles, takes the blocks on
/// each bundle's diagonal. Those are the gradient of the `weight` itself.
StepPtr take_diagonals(const Device& device, const Tensor& bundled, const Tensor& weight,
                       int64_t group_outputs);

}  // namespace halconv::runtime
