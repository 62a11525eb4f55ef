// Gives its child copies of some tensors, in the workspace. Other steps fill the operands' copies
// before the child runs, and empty the output's copy afterwards.
#pragma once

#include "steps/step.hpp"

namespace halconv::runtime {

struct Copy {
    Which tensor;
    size_t bytes;  ///< 0 for an output that `step` changes where it is.
    StepPtr step;  ///< It reads its frame's input, and writes its frame's output.
    /// If above 0, the operand is copied only in a run where its address is no multiple of this.
    size_t unless_aligned_to = 0;
};

/// With no copies, this is the child itself.
StepPtr buffered(std::vector<Copy> copies, StepPtr child);

}  // namespace halconv::runtime
