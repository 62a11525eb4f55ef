#include "problem/pieces.hpp"

#include <algorithm>

#include "problem/border.hpp"

namespace halconv::runtime {

namespace {

int64_t rows_under(const Shape& shape, int64_t output_rows) {
    return (output_rows - 1) * shape.stride_y + (shape.filter_height - 1) * shape.dilation_y + 1;
}

Pieces band(const Job& whole, int64_t start, int64_t size) {
    Shape s = whole.shape;
    const int64_t top = start * s.stride_y - s.pad_top, rows = rows_under(s, size);
    int64_t first_row = 0;
    // Padding that repeats pixels may take them from any row, so a band in it keeps the whole
    // image.
    if (!s.repeats_pixels() || (top >= 0 && top + rows <= s.height)) {
        // A band that lies wholly in zeros still gets the nearest row, and does not read it.
        first_row = std::clamp<int64_t>(top, 0, s.height - 1);
        s.height = std::clamp(top + rows, first_row + 1, s.height) - first_row;
    }
    s.output_height = size;
    s.pad_top = first_row - top;
    s.pad_bottom = rows - s.height - s.pad_top;
    return {whole.part(s),
            1,
            {whole.input.offset({0, 0, first_row}), 0, 0, whole.output.offset({0, 0, start})}};
}

Pieces channels(const Job& whole, Axis axis, int64_t start, int64_t size) {
    Shape s = whole.shape;
    int64_t first_input = 0, first_output = 0;
    if (axis == Axis::groups) {
        first_input = start * s.group_inputs(), first_output = start * s.group_outputs();
        s.in_channels = size * s.group_inputs(), s.out_channels = size * s.group_outputs();
        s.groups = size;
    } else if (axis == Axis::output_channels) {
        first_output = start, s.out_channels = size;
    } else {
        first_input = start, s.in_channels = size;
    }
    // Where the slice starts in the forward convolution's weight and output.
    const Extents in_w{first_output, axis == Axis::input_channels ? start : 0},
        in_y{0, first_output};
    if (s.is_input_gradient()) {  // Only its groups are ever cut.
        return {whole.part(s),
                1,
                {whole.input.offset(in_y), whole.weight.offset(in_w),
                 s.has_bias != 0 ? whole.bias.offset({first_input}) : 0,
                 whole.output.offset({0, first_input})}};
    }
    const bool gradient = s.is_weight_gradient();
    const int64_t in_weight = axis == Axis::groups && !gradient
                                  ? start * whole.group_stride() * size_of(whole.weight.type)
                                  : whole.weight.offset(gradient ? in_y : in_w);
    return {whole.part(s),
            1,
            {whole.input.offset({0, first_input}), in_weight,
             s.has_bias != 0 ? whole.bias.offset({first_output}) : 0,
             whole.output.offset(gradient ? in_w : in_y)}};
}

Pieces slice(const Job& whole, Axis axis, int64_t start, int64_t size) {
    if (axis == Axis::rows) return band(whole, start, size);
    if (axis != Axis::images) return channels(whole, axis, start, size);
    Shape s = whole.shape;
    s.batch = size;
    return {whole.part(s), 1, {whole.input.offset({start}), 0, 0, whole.output.offset({start})}};
}

/// From one position of the mask along an axis to the next, in bytes.
int64_t mask_step(const Tensor& mask, const Shape& s, Axis axis) {
    if (axis == Axis::images) return mask.offset({1});
    if (axis == Axis::rows) return mask.offset({0, 0, 1});
    return mask.offset({0, axis == Axis::groups ? s.group_outputs() : 1});
}

/// How many slices from this one on are the same problem.
int64_t count_alike(const Shape& s, Axis axis, int64_t start, int64_t size) {
    int64_t count = (length_of(s, axis) - start) / size;
    if (axis == Axis::rows) {
        const int64_t top = start * s.stride_y - s.pad_top;
        const int64_t rows_below = s.height - top - rows_under(s, size);
        count =
            top < 0 || rows_below < 0 ? 1 : std::min(count, rows_below / (size * s.stride_y) + 1);
    }
    return std::max<int64_t>(count, 1);
}

}  // namespace

int64_t length_of(const Shape& s, Axis axis) {
    return std::array{s.groups, s.group_outputs(), s.group_inputs(), s.batch, s.output_height}.at(
        static_cast<size_t>(axis));
}

std::vector<Pieces> cut(const Job& job, Axis axis, int64_t size) {
    std::vector<Pieces> all;
    const int64_t length = length_of(job.shape, axis);
    for (int64_t start = 0; start < length; start += all.back().count * size) {
        Pieces& pieces = all.emplace_back(slice(job, axis, start, std::min(size, length - start)));
        pieces.count = count_alike(job.shape, axis, start, size);
        if (job.mask) {
            const int64_t step = mask_step(*job.mask, job.shape, axis);
            pieces.in_mask = MaskOffsets{start * step, size * step};
        }
        if (pieces.count == 1) continue;
        const PerTensor<int64_t> second = slice(job, axis, start + size, size).first;
        for (const Which which : all_tensors)
            pieces.step[which] = second[which] - pieces.first[which];
    }
    return all;
}

Pieces cut_roughly(const Job& job, Axis axis, int64_t size) {
    const int64_t count = divide_up(length_of(job.shape, axis), size);
    if (axis != Axis::rows) return {slice(job, axis, 0, size).job, count};
    Shape s = over_padded_image(job.shape);
    s.output_height = size;
    s.height = std::min(s.height, rows_under(s, size));
    Job largest = job.part(s);
    // Some bands need a copy of their input though this one may not. Strides of 0 make it take one.
    if (job.shape.repeats_pixels() || s.batch * s.in_channels > 1)
        largest.input.layout.strides = {};
    return {largest, count};
}

}  // namespace halconv::runtime
