// The kernels that plans choose from: the built-in catalog, and any that the program registers.
#pragma once

#include <string_view>
#include <vector>

#include "halconv_kernel.h"

namespace halconv::runtime {

/// A descriptor, with its traits widened to this release's struct.
struct Kernel {
    explicit Kernel(const halconv_kernel& descriptor);

    const halconv_kernel* descriptor;
    halconv_traits traits{};

    const char* name() const { return descriptor->name; }
    /// Whether that is its name, or was in an earlier release.
    bool answers_to(std::string_view wanted) const;
    halconv_target target() const { return static_cast<halconv_target>(descriptor->target); }
    bool on_gpu() const {
        return target() == HALCONV_TARGET_CUDA || target() == HALCONV_TARGET_OPENCL;
    }
};

void register_kernel(const halconv_kernel& descriptor);

/// Those of a device's helpers that have this role.
std::vector<Kernel> helpers_for(halconv_role role, const halconv_kernel* const* helpers);

/// In order of registration.
std::vector<Kernel> registered_kernels();

/// The registered kernels, and the general ones among a device's helpers, which every build has.
std::vector<Kernel> with_fallbacks(const halconv_kernel* const* helpers);

}  // namespace halconv::runtime

// Generated from the catalog. Each list ends with a null pointer.
extern "C" const halconv_kernel* const halconv_cpu_kernels[];
extern "C" const halconv_kernel* const halconv_cuda_kernels[];
