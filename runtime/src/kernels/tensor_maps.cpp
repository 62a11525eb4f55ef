#include "kernels/tensor_maps.hpp"

#include <utility>

#include "problem/tensor.hpp"

namespace halconv::runtime {

namespace {

/// One axis of a problem.
struct MappedAxis {
    int64_t size, outputs, filter, stride, dilation, pad;

    // A map has eight bits for each of three distances: from the image's first pixel to the grid's,
    // from the image's last pixel to the grid's, and from the grid to the furthest tap.
    // generators/im2col.cpp and generators/input_gradient.cpp define the grids.
    bool fits(bool is_input_gradient) const {
        const int64_t reach = (filter - 1) * dilation;
        if (!is_input_gradient) return in_range(-pad, (outputs - 1) * stride + 1 - size, reach);
        const int64_t phase_reach = (filter - 1) / stride * dilation;
        return pad >= 0 && in_range(pad / stride - phase_reach, divide_up(size, stride) - outputs,
                                    phase_reach + 1);
    }

private:
    /// `excess` is by how much the grid is longer than the image.
    static bool in_range(int64_t first, int64_t excess, int64_t reach) {
        return std::in_range<int8_t>(first) && std::in_range<int8_t>(first + excess) &&
               std::in_range<uint8_t>(reach);
    }
};

}  // namespace

// A run of channels that overhung its group would take in the next group's, which may hold a NaN.
// A weight gradient's runs lie side by side in its output, so none of those may overhang a tap.
int64_t mapped_channel_multiple(const halconv_traits& traits, const halconv_problem& problem) {
    const bool needs_runs = problem.groups > 1 || problem.operation == HALCONV_WEIGHT_GRADIENT;
    if (traits.through_maps == 0 || !needs_runs) return 1;
    return HALCONV_MAPPED_ROW_BYTES / size_of(static_cast<ElementType>(traits.type));
}

const char* tensor_map_refusal(const halconv_traits& traits, const Shape& s) {
    if (traits.through_maps == 0) return nullptr;
    const bool backwards = s.is_input_gradient();
    if ((backwards ? s.group_outputs() : s.group_inputs()) % mapped_channel_multiple(traits, s) !=
        0)
        return "it needs each group's channels in whole runs of 128 bytes, which hold 64 channels "
               "of 16 bits or 32 of float32";
    const MappedAxis down{s.height,   s.output_height, s.filter_height,
                          s.stride_y, s.dilation_y,    s.pad_top};
    const MappedAxis across{s.width,    s.output_width, s.filter_width,
                            s.stride_x, s.dilation_x,   s.pad_left};
    return down.fits(backwards) && across.fits(backwards)
               ? nullptr
               : "its filter or its padding reaches too far for a tensor map, whose limit is about "
                 "128 pixels";
}

}  // namespace halconv::runtime
