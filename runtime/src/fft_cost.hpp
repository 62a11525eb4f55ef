// The cost model for kernels that work through Fourier transforms.
#pragma once

#include "cost_model.hpp"

namespace halconv::runtime {

Estimate estimate_fft(const halconv_traits& traits, const Shape& shape, const DeviceInfo& device);

}  // namespace halconv::runtime
