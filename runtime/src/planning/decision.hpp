// Chooses among the trees that can run a job.
#pragma once

#include "planning/choice.hpp"
#include "planning/options.hpp"
#include "problem/job.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

struct Decision {
    StepPtr tree;
    /// These two are about the convolution with the most arithmetic.
    std::vector<Verdict> verdicts;  ///< What was thought of each kernel, the chosen one first.
    std::string reason;
};

/// For a forward problem or a weight gradient, or any problem with no arithmetic. It weighs each
/// kernel's whole tree, and the views of problem/views.hpp. Throws if no kernel can run the job
/// within the workspace limit.
Decision decide(const Job& job, const Planning& planning);

/// For an input gradient, which takes a decision for each of its convolutions.
Decision decide_input_gradient(const Job& job, const Planning& planning);

/// For a separable filter with some arithmetic.
Decision decide_separable(const Job& job, const Planning& planning);

/// For a problem with a mask and some arithmetic.
Decision decide_masked(const Job& job, const Planning& planning);

/// For steps that hold this many elements of the working type for each image. They may take half of
/// the workspace, so the images go in as many batches as that needs. The steps below get the rest.
Decision decide_in_batches(const Job& job, const Planning& planning, int64_t held_per_image,
                           Decision (*decide_batch)(const Job&, const Planning&));

}  // namespace halconv::runtime
