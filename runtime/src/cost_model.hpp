// Estimates a kernel's time from its traits. It names no schedule.
#pragma once

#include <cmath>

#include "device.hpp"
#include "shape.hpp"

namespace halconv::runtime {

struct Estimate {
    double milliseconds = 0;
    double tile_use = 1;  ///< The share of computed outputs that lie inside the tensor.
    /// Blocks over the number that the device holds at once; or tasks per thread.
    double waves = 1;
};

inline double tiles(int64_t size, int64_t tile) {
    return static_cast<double>(divide_up(size, tile));
}

/// A maximum with a rounded corner: two limits that are close slow each other down.
inline double soft_max(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

/// The kernel must accept the problem.
Estimate estimate(const halconv_traits& traits, const Shape& shape, const DeviceInfo& device);

/// Whether a GPU kernel that is not yet compiled is likely to stay within its register cap.
bool fits_in_registers(const halconv_traits& traits);

}  // namespace halconv::runtime
