// Settles which kernel a plan runs, and in what slices.
#pragma once

#include "planning/choice.hpp"
#include "planning/slicing.hpp"

namespace halconv::runtime {

constexpr size_t default_workspace_limit = size_t{1} << 30;

struct PlanOptions {
    halconv_numerics numerics = HALCONV_ORDERED;
    std::string kernel;                                  ///< Empty to let the plan choose.
    size_t workspace_limit = 0;                          ///< As in halconv_options.
    std::vector<Kernel> kernels = registered_kernels();  ///< Those to choose from.
    double rtol = 0;
    size_t reserved_bytes = 0;  ///< Of that limit, for other uses than this kernel's.
    bool keeps_batch = false;   ///< Whether a run may be given fewer images than were planned for.
    bool benchmark = false;     ///< As in halconv_options. Only tuning/benchmark.hpp reads it.
    bool is_trial = false;      ///< Keeps a plan that is only being timed out of the log.
    std::string reason;         ///< For the choice, if timing has made it.
    bool fixes_up = true;       ///< If not, an FFT's NaNs stay, for a check to see.
};

/// Throws unless it is 0, or a tolerance that goes with these numerics.
void check_rtol(double rtol, halconv_numerics numerics);

struct Decision {
    std::vector<Verdict> verdicts;  ///< What was thought of each kernel, the chosen one first.
    Shape shape;                    ///< As the chosen kernel is given it,
    Layouts layouts;                ///< and the caller's tensors in its terms.
    Slicing slicing;
    std::string reason;
};

/// It also weighs the views of problem/views.hpp.
/// Throws if no kernel can run the problem within the workspace limit. An input gradient takes a
/// decision for each of its convolutions.
Decision decide(const Job& job, const PlanOptions& options);

}  // namespace halconv::runtime
