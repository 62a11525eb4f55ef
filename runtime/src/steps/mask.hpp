// One pass over the frame's output under the caller's mask, which is the frame's extra tensor.
// generators/halconv/mask.hpp has the kernel.
#pragma once

#include "problem/tensor.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

/// What becomes of the outputs that the mask picks, and of the others.
enum class Masking {
    mark,   ///< They become NaN, and the others zero.
    clear,  ///< They stay, and the others become zero.
    copy,   ///< They come from the frame's input, and the others stay.
};

/// Unless it copies, `source` is the target. All three tensors must be within 32-bit indices.
StepPtr apply_mask(const Device& device, Masking masking, const Tensor& mask, const Tensor& source,
                   const Tensor& target);

}  // namespace halconv::runtime
