// Chooses the kernels that follow an FFT or a mask. steps/fix_up.hpp says what they do.
#pragma once

#include "planning/cost_model.hpp"
#include "steps/fix_up.hpp"

namespace halconv::runtime {

/// A plan cannot see its mask, so it expects this share of the outputs to be wanted.
constexpr double usual_mask_share = 0.01;

bool needs_fix_up(const halconv_traits& traits, double rtol);

/// `share` is the part of the outputs that is expected to be marked.
ListsChoice choose_lists(const Shape& shape, const DeviceInfo& device, double share);

/// What `rtol` adds to an FFT. It is a guess, because the plan cannot see the data.
double guard_milliseconds(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device,
                          double rtol);

FixUpKernels choose_fix_up(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device,
                           double rtol);

/// Outputs are doubtful below this, times the product of the L2 norms of their square's input and
/// of their filter. It is infinite if the FFT can vouch for none.
double floor_over_rtol(const halconv_traits& fft, const Shape& shape, double rtol);

}  // namespace halconv::runtime
