// Wraps a kernel in the steps that bridge the gap between what it takes and what a job has. A
// kernel sees only its own types and layout, zeros for padding, and sizes that 32-bit indices
// reach. The order of the steps is fixed, and each is left out where it is not needed:
//
//     Restate                      a weight gradient as a forward convolution, for an FFT
//       Buffered                   a dense weight and bias
//         Slices                   of groups, then channels, then images, then rows
//           Buffered               under a mask, a copy of the outputs that it picks
//             Buffered             the input with its border, and the output with its clamp
//               FixUp, AddSegments what follows an FFT or a mask, or a weight gradient's kernel
//                 Polyphase        strides and dilations, for an FFT
//                   Launch
#pragma once

#include "planning/options.hpp"
#include "problem/job.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

/// The kernel must accept the problem. Throws if no slice of it fits the workspace limit.
StepPtr adapt(const Kernel& kernel, const Job& job, const Planning& planning);

}  // namespace halconv::runtime
