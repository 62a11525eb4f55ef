// The kernels that follow an FFT, to compute again the outputs that it cannot vouch for.
//
//   FFT -> guard (with rtol) -> survey -> a direct kernel, on the tiles that hold a NaN or an Inf
//
// The guard computes scattered outputs itself, and turns dense patches into NaN for the last
// kernel.
#pragma once

#include <optional>

#include "planning/cost_model.hpp"
#include "planning/registry.hpp"

namespace halconv::runtime {

struct GuardChoice {
    Kernel kernel;
    double milliseconds = 0;  ///< A guess: the plan cannot see the data.
};

struct FixUp {
    Kernel survey, tiles;
    std::optional<Kernel> guard;
};

bool needs_fix_up(const halconv_traits& traits, double rtol);

GuardChoice choose_guard(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device,
                         double rtol);

FixUp choose_fix_up(const halconv_traits& fft, const Shape& problem, const DeviceInfo& device,
                    double rtol);

/// Outputs are doubtful below this, times the product of the L2 norms of their square's input and
/// of their filter. It is infinite if the FFT can vouch for none.
double floor_over_rtol(const halconv_traits& fft, const Shape& shape, double rtol);

}  // namespace halconv::runtime
