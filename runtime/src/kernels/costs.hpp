// Where a kernel's costs come from: the fitted table, its schedule, or a formula.
// docs/cost-model.md explains each.
#pragma once

#include <array>
#include <string_view>

#include "halconv_kernel.h"

namespace halconv::runtime {

/// The traits that `halconv model fit` gives each kernel, in the order of the table's columns.
inline constexpr std::array fitted_traits{
    &halconv_traits::cycles_per_fma,       &halconv_traits::cycles_per_row,
    &halconv_traits::cycles_per_step,      &halconv_traits::cycles_per_output,
    &halconv_traits::cycles_per_transform, &halconv_traits::memory_factor,
    &halconv_traits::launch_factor};

/// Replaces the costs of a built-in kernel with those in the table, if it has a row there.
void apply_fitted_costs(std::string_view name, halconv_traits& traits);

/// The constants of the formula. Each is in cycles, and these values are where a fit starts.
struct Formula {
    double fma = 1;           ///< For a multiply-add,
    double load = 1;          ///< for each load that feeds it,
    double guard = 2;         ///< and for the test on that load, if the filter may be narrower.
    double row = 0.5;         ///< For each tap of a row that a narrower filter skips.
    double step = 40;         ///< For a step that fetches anything,
    double fetch = 10;        ///< for each fetch,
    double address = 10;      ///< and more if the fetch must test or divide its indices.
    double output = 12;       ///< For a store,
    double scatter = 4;       ///< and for each float that lies between it and the next thread's.
    double butterfly = 0.05;  ///< For each point of a transform, times log2 of their number,
    double shuffle = 0.1;     ///< and the part of that which wider vectors shorten.
};

/// Kernels that use the same units in the same way, and so share the formula's constants.
// clang-format off
#define HALCONV_FAMILIES(FAMILY)                                                                 \
    FAMILY(unstaged) FAMILY(window) FAMILY(product)                                              \
    FAMILY(tensor) FAMILY(tensor_tf32) FAMILY(warpgroup) FAMILY(warpgroup_tf32)                  \
    FAMILY(lanes) FAMILY(lane_window) FAMILY(band) FAMILY(bundle)                                \
    FAMILY(pipeline) FAMILY(warp_pipeline) FAMILY(bulk_pipeline)                                 \
    FAMILY(fft) FAMILY(fft_fused) FAMILY(fft_lines)                                              \
    FAMILY(cpu) FAMILY(cpu_fft) FAMILY(cpu_fft_fused) FAMILY(cpu_fft_lines)
#define HALCONV_LISTED(name) name,
enum class Family { HALCONV_FAMILIES(HALCONV_LISTED) };
#undef HALCONV_LISTED
// clang-format on

Family family_of(const halconv_traits& traits);

/// Fills in each cost that the schedule has not stated, from what it says of its structure.
halconv_traits with_formula(halconv_traits traits, const Formula& formula);
/// The same, with the table's constants for the kernel's family.
halconv_traits with_formula(const halconv_traits& traits);

}  // namespace halconv::runtime
