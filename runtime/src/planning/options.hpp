// What a caller asks of a plan, beyond the problem itself.
#pragma once

#include "devices/device.hpp"
#include "kernels/registry.hpp"
#include "kernels/workspace.hpp"

namespace halconv::runtime {

constexpr size_t default_workspace_limit = size_t{1} << 30;

struct PlanOptions {
    halconv_numerics numerics = HALCONV_ORDERED;
    std::string kernel;                                  ///< Empty to let the plan choose.
    size_t workspace_limit = 0;                          ///< As in halconv_options.
    std::vector<Kernel> kernels = registered_kernels();  ///< Those to choose from.
    double rtol = 0;
    bool benchmark = false;  ///< As in halconv_options. Only tuning/benchmark.hpp reads it.
    bool is_trial = false;   ///< Keeps a plan that is only being timed out of the log.
    std::string reason;      ///< For the choice, if timing has made it.
    bool fixes_up = true;    ///< If not, an FFT's NaNs stay, for a check to see.
    /// Whether a mask's outputs go through lists, which only kernels that fix up can work with.
    /// If not, every output is computed.
    bool lists_wanted = false;

    /// Either all of the kernels have the same one, or none has any.
    bool has_epilogue() const { return !kernels.empty() && kernels.front().has_epilogue(); }
};

/// For a convolution that only helps the main one. It may take any kernel with these numerics.
PlanOptions for_helper(PlanOptions options, const DeviceInfo& device, halconv_numerics numerics);

/// The same options, with only the channels-last kernels or only the others.
PlanOptions with_layout(PlanOptions options, bool channels_last);

/// Throws unless it is 0, or a tolerance that goes with these numerics.
void check_rtol(double rtol, halconv_numerics numerics);

/// What is handed down while a tree is planned.
struct Planning {
    const Device& device;
    const PlanOptions& options;
    size_t held = 0;  ///< The bytes of workspace that the steps above hold.

    Planning holding(size_t bytes) const { return {device, options, held + align_up(bytes)}; }
};

}  // namespace halconv::runtime
