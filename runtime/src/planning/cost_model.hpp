// What the cost models share. Each estimates a kernel's time from its traits, and names no
// schedule.
#pragma once

#include <algorithm>
#include <cmath>

#include "devices/device.hpp"
#include "problem/shape.hpp"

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

/// The most registers that a thread may have, if `blocks_per_sm` blocks are to fit.
inline int register_cap(const halconv_traits& traits) {
    const int warps_per_scheduler = ((traits.threads + 31) / 32 * traits.blocks_per_sm + 3) / 4;
    return std::min(255, 512 / warps_per_scheduler / 8 * 8);
}

inline int outputs_per_thread(const halconv_traits& traits) {
    return traits.tile_width * traits.tile_height * traits.tile_channels *
           std::max(traits.tiles_per_block, 1) / traits.threads;
}

inline double factor_of(float trait) { return trait > 0 ? trait : 1; }

/// Costs are those of an H100, whose tensor cores are eight times as fast as its other units. This
/// is how many cycles slower tensor cores add to a real multiply-add.
inline double slow_tensor_cycles(const halconv_traits& traits, const DeviceInfo& device) {
    if (traits.uses_tensor_cores == 0) return 0;
    // In TF32's time. Under `fast`, a float32 takes three products, of high and low parts.
    const double products = traits.type == HALCONV_FLOAT16    ? 0.5
                            : traits.numerics == HALCONV_TF32 ? 1
                                                              : 3;
    return products * (static_cast<double>(device.fma_lanes) / device.tensor_lanes() - 1.0 / 8);
}

// Each method's entries in the table of methods.hpp.
Estimate estimate_direct(const halconv_traits& traits, const Shape& problem,
                         const DeviceInfo& device);
Estimate estimate_split(const halconv_traits& traits, const Shape& shape, const DeviceInfo& device);
Estimate estimate_fft(const halconv_traits& traits, const Shape& problem, const DeviceInfo& device);
Estimate estimate_separable(const halconv_traits& traits, const Shape& shape,
                            const DeviceInfo& device);
int direct_registers(const halconv_traits& traits);
int fft_registers(const halconv_traits& traits);
int64_t fft_tile_rows(const halconv_traits& traits, const Shape& shape);

}  // namespace halconv::runtime
