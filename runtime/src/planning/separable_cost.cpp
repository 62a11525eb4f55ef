// The cost model for a kernel that makes both passes of a separable filter. Its multiply-adds wait
// for their loads, from a CPU's cache or a GPU's shared memory, so the model counts those.
#include "planning/cost_model.hpp"
#include "problem/tensor.hpp"

namespace halconv::runtime {

Estimate estimate_separable(const halconv_traits& traits, const Shape& s,
                            const DeviceInfo& device) {
    constexpr double loads_per_column_tap = 0.6, cycles_to_copy = 6, bandwidth_reached = 0.6;
    const double down = tiles(s.output_height, traits.tile_height);
    const double tile_count = tiles(s.output_width, traits.tile_width) * down *
                              static_cast<double>(s.batch * s.out_channels);
    // A GPU's block has threads for all of its tile's columns, and a CPU's task a few vectors.
    const int lanes = device.gpu ? 32 : traits.vector_lanes,
              unit = device.gpu ? traits.tile_width : 8 * lanes;
    const double vectors =
        tiles(s.output_width, unit) * unit / lanes * static_cast<double>(s.batch * s.out_channels);
    const auto height = static_cast<double>(s.output_height),
               taps_down = static_cast<double>(s.filter_height);
    // Each tile also filters the rows that it shares with the next one. A kernel with subtotals
    // sends them through memory instead.
    const bool apart = traits.split_terms > 0;
    const double rows = height + (apart ? 1 : down) * (taps_down - 1);
    // A GPU's thread keeps a window in registers, which saves over half of the loads.
    const double cycles = (device.gpu ? 0.45 : 1) * vectors *
                          (rows * (static_cast<double>(s.filter_width) + cycles_to_copy) +
                           height * (taps_down * loads_per_column_tap + cycles_to_copy));
    const double waves = tile_count / device.processors;
    const double computing = cycles / tile_count * std::ceil(waves) / device.cycles_per_second;
    const double moving = (apart ? 2 : 1) * s.elements() *
                          static_cast<double>(size_of(s.working_type())) /
                          (bandwidth_reached * device.bytes_per_second);
    return {1e3 * soft_max(computing, moving),
            static_cast<double>(element_count(s.y_extents())) / (vectors * lanes * height), waves};
}

}  // namespace halconv::runtime
