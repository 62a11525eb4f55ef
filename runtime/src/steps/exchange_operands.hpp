// Where an image is smaller than the filter, most terms multiply padding. The same sums then have
// fewer terms with the operands exchanged: the filters are the images, and the images are the
// filters. The real terms keep their order, and the outputs come out back to front.
//
// The two ways multiply different zeros of padding. That shows only in a result that is NaN, Inf or
// a signed zero, so if this step finds any such, it runs the convolution as it was stated. It has
// to look at the results, and so it is for CPUs only.
#pragma once

#include "problem/job.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

/// The exchanged job, whose output is dense. There is none unless that halves the terms, and the
/// job is a plain convolution with one group and no stride, dilation, bias or clamp.
std::optional<Job> with_operands_exchanged(const Job& job);

/// The job's weight must be there even in a run with prepared weights.
StepPtr exchange_operands(const Device& device, const Job& job, const Job& exchanged_job,
                          StepPtr exchanged, StepPtr as_stated);

}  // namespace halconv::runtime
