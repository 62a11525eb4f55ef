#include "problem/pixel_phases.hpp"

#include <algorithm>
#include <numeric>

#include "problem/phases.hpp"

namespace halconv::runtime {

namespace {

/// Along one axis, the pixels from `first` on, a stride apart.
struct PixelPhase {
    PixelPhase(const PhaseAxis& axis, int64_t size, int64_t filter, int64_t first)
        : pixels(divide_up(size - first, axis.stride)), dilation(axis.dilation / axis.divisor) {
        const int64_t padded = first + axis.pad;
        const int64_t first_tap = padded / axis.divisor * axis.inverse % axis.period;
        if (padded % axis.divisor != 0 || first_tap >= filter) return;
        taps = divide_up(filter - first_tap, axis.period);
        last_tap = first_tap + (taps - 1) * axis.period;
        pad = (axis.dilation * last_tap - padded) / axis.stride;
    }

    /// The pixels of the output gradient that it reads, with their padding.
    int64_t reach() const { return pixels + (taps - 1) * dilation; }

    int64_t pixels, dilation;
    int64_t taps = 0, last_tap = 0, pad = 0;
};

}  // namespace

std::vector<Pieces> pixel_phases(const Job& gradient) {
    const Shape& g = gradient.shape;
    const PhaseAxis down(g.height, g.filter_height, g.stride_y, g.dilation_y, g.pad_top);
    const PhaseAxis across(g.width, g.filter_width, g.stride_x, g.dilation_x, g.pad_left);
    std::vector<Pieces> phases;
    for (int64_t top = 0; top < std::min(g.stride_y, g.height); ++top) {
        for (int64_t left = 0; left < std::min(g.stride_x, g.width); ++left) {
            const PixelPhase rows(down, g.height, g.filter_height, top);
            const PixelPhase columns(across, g.width, g.filter_width, left);
            Job job = gradient;
            Shape& s = job.shape;
            s.operation = HALCONV_FORWARD, s.padding_mode = HALCONV_PAD_ZEROS;
            s.in_channels = rows.taps * columns.taps > 0 ? g.out_channels : 0;
            s.out_channels = g.in_channels;
            s.height = g.output_height, s.width = g.output_width;
            s.output_height = rows.pixels, s.output_width = columns.pixels;
            s.filter_height = std::max<int64_t>(rows.taps, 1);
            s.filter_width = std::max<int64_t>(columns.taps, 1);
            s.stride_y = s.stride_x = 1;
            s.dilation_y = rows.dilation, s.dilation_x = columns.dilation;
            s.pad_top = rows.pad, s.pad_bottom = rows.reach() - s.height - rows.pad;
            s.pad_left = columns.pad, s.pad_right = columns.reach() - s.width - columns.pad;

            const auto [image, channel, row, column] = gradient.output.layout.strides;
            job.output.layout = {s.y_extents(),
                                 {image, channel, row * g.stride_y, column * g.stride_x}};
            job.output.offset_step = std::gcd(job.output.offset_step, top * row + left * column);
            const auto [output, input, tap_row, tap] = gradient.weight.layout.strides;
            job.weight.layout = {s.w_extents(),
                                 {input, output, -down.period * tap_row, -across.period * tap}};
            job.own_group_stride = gradient.group_stride();
            phases.push_back({job,
                              1,
                              {0, gradient.weight.offset({0, 0, rows.last_tap, columns.last_tap}),
                               0, gradient.output.offset({0, 0, top, left})}});
        }
    }
    std::ranges::stable_sort(phases, std::greater(),
                             [](const Pieces& each) { return each.job.shape.flops(); });
    return phases;
}

}  // namespace halconv::runtime
