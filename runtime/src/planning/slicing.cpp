#include "planning/slicing.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "error.hpp"
#include "planning/methods.hpp"

namespace halconv::runtime {

namespace {

constexpr std::array axes{&Box::images, &Box::groups, &Box::outputs, &Box::rows};

int64_t rows_under(const Shape& shape, int64_t output_rows) {
    return (output_rows - 1) * shape.stride_y + (shape.filter_height - 1) * shape.dilation_y + 1;
}

/// The problem of a box away from the edges, which no other of its size outgrows.
Shape largest_slice(Shape shape, const Box& size) {
    const bool sums_images = shape.is_weight_gradient();
    shape.in_channels = (sums_images ? size.images : shape.group_inputs()) * size.groups;
    shape.out_channels = size.outputs * size.groups;
    shape.groups = size.groups;
    if (sums_images) return shape;
    shape.batch = size.images;
    if (size.rows < shape.output_height)
        shape.height = std::min(shape.height, rows_under(shape, size.rows));
    shape.output_height = size.rows;
    return shape;
}

Slicing measure(const Kernel& kernel, const Job& job, const Box& size) {
    const auto& [shape, layouts, device, dry_run] = job;
    const Shape slice = largest_slice(shape, size);
    const auto copy_size = [](const Layout& layout) {
        return layout.dense ? 0 : align_up(layout.dense_bytes());
    };
    const Layout input = layouts.input.part(slice.input_extents());
    const Layout output = layouts.output.part(slice.output_extents());
    // A forward slice takes its weights from one dense copy of them all.
    const Layout weight =
        shape.is_weight_gradient() ? layouts.weight.part(slice.weight_extents()) : layouts.weight;
    if (std::max(element_count(input.extents), element_count(weight.extents)) > max_elements)
        unsupported("a slice would have more than ", max_elements, " elements");
    // One band may read all of the input's rows, and the next only some.
    const bool gaps = size.rows < shape.output_height && slice.batch * slice.in_channels > 1;
    return {size,
            gaps ? align_up(input.dense_bytes()) : copy_size(input),
            copy_size(weight),
            copy_size(layouts.bias),
            copy_size(output),
            dry_run(kernel, slice),
            shape.segments.count > 1 ? align_up(shape.segments.count * output.dense_bytes()) : 0};
}

/// The sizes that have one axis halved. Bands of rows stay whole tiles for as long as they can.
std::vector<Box> halvings(const Shape& shape, const Box& size, int64_t tile_rows) {
    std::vector<Box> smaller;
    for (const auto axis : axes) {
        const bool channels =
            axis == &Box::outputs || (axis == &Box::images && shape.is_weight_gradient());
        if (size.*axis == 1 || (channels && size.groups > 1)) continue;
        if (axis == &Box::rows && shape.is_weight_gradient()) continue;
        const int64_t unit = axis == &Box::rows && size.rows > tile_rows ? tile_rows : 1;
        smaller.emplace_back(size).*axis = divide_up(size.*axis, 2 * unit) * unit;
    }
    return smaller;
}

}  // namespace

Box whole_box(const Shape& shape) {
    return {shape.is_weight_gradient() ? shape.group_inputs() : shape.batch, shape.groups,
            shape.group_outputs(), shape.output_height};
}

Slice::Slice(const Shape& whole, const Layouts& layouts, const Box& start, Box size)
    : shape(whole), input(layouts.input), weight(layouts.weight), output(layouts.output) {
    const Box end = whole_box(whole);
    for (const auto axis : axes) size.*axis = std::min(size.*axis, end.*axis - start.*axis);
    shape = largest_slice(whole, size);

    int64_t first_row = 0;
    if (size.rows < whole.output_height) {
        // A band that lies wholly in the padding still gets the nearest row, and does not read it.
        const int64_t top = start.rows * whole.stride_y - whole.pad_top;
        first_row = std::clamp<int64_t>(top, 0, whole.height - 1);
        shape.height =
            std::clamp(top + rows_under(whole, size.rows), first_row + 1, whole.height) - first_row;
        shape.pad_top = first_row - top;
    }
    input = input.part(shape.input_extents());
    output = output.part(shape.output_extents());
    first_channel = start.groups * whole.group_outputs() + start.outputs;
    const int64_t first_input = start.groups * whole.group_inputs();
    if (whole.is_weight_gradient()) {
        weight = weight.part(shape.weight_extents());
        input_offset = layouts.input.offset({0, first_input + start.images});
        weight_offset = layouts.weight.offset({0, first_channel});
        output_offset = layouts.output.offset({first_channel, start.images});
    } else {
        if (input.border) input.border.top -= std::exchange(first_row, 0);
        input_offset = layouts.input.offset({start.images, first_input, first_row});
        weight_offset = first_channel * whole.terms();  // In its dense copy.
        output_offset = layouts.output.offset({start.images, first_channel, start.rows});
    }
}

size_t Slicing::workspace_size(bool prepared) const {
    return with_slack(input + bias + output + partial_sums + scratch.others +
                      (prepared ? 0 : weight + scratch.weights));
}

int64_t Slicing::channel_slices(const Shape& shape) const {
    if (size.images == 0) return 0;
    return divide_up(shape.groups, size.groups) * divide_up(shape.group_outputs(), size.outputs);
}

int64_t Slicing::slices(const Shape& shape) const {
    if (size.images == 0) return 0;
    return channel_slices(shape) * divide_up(whole_box(shape).images, size.images) *
           divide_up(shape.output_height, size.rows);
}

double Slicing::milliseconds(const Kernel& kernel, const Shape& shape,
                             const DeviceInfo& device) const {
    const double copying = 4e3 * static_cast<double>(input + output) / device.bytes_per_second;
    return static_cast<double>(slices(shape)) *
           (estimate(kernel.traits, largest_slice(shape, size), device).milliseconds + copying);
}

// Each step halves the axis that frees the most memory for the time that it adds.
Slicing slice_within(size_t limit, const Kernel& kernel, const Job& job) {
    const Shape& shape = job.shape;
    if (!shape.has_arithmetic()) return {};
    std::string failure;
    const auto attempt = [&](const Box& size) -> std::optional<Slicing> {
        try {
            return measure(kernel, job, size);
        } catch (const Error& error) {  // Most often, an intermediate result outgrows its indices.
            failure = error.what();
            return std::nullopt;
        }
    };
    const auto time = [&](const Slicing& slicing) {
        return slicing.milliseconds(kernel, shape, job.device);
    };

    const int64_t tile_rows = method_of(kernel.traits).tile_rows(kernel.traits, shape);
    Box size = whole_box(shape);
    if (!shape.is_weight_gradient())
        size.images = std::min(most_images(job.layouts.input), most_images(job.layouts.output));
    std::optional<Slicing> current = attempt(size), smallest = current;
    while (!current || current->workspace_size() > limit) {
        const std::vector<Box> options = halvings(shape, size, tile_rows);
        if (options.empty()) break;
        const double bytes = current ? static_cast<double>(current->workspace_size()) : 1e18;
        const double before = current ? time(*current) : 0;
        // Until a slice fits its indices, any axis may be the one that is too long.
        size = current ? options.front() : std::ranges::min(options, {}, [&](const Box& option) {
            return largest_slice(shape, option).elements();
        });
        double best_rate = 0;
        for (const Box& option : options) {
            const std::optional<Slicing> slicing = attempt(option);
            if (!slicing) continue;
            const double rate = (bytes - static_cast<double>(slicing->workspace_size())) /
                                std::max(time(*slicing) - before, 0.01 * before);
            if (rate > best_rate) std::tie(best_rate, size) = std::pair(rate, option);
        }
        current = attempt(size);
        if (current && (!smallest || current->workspace_size() < smallest->workspace_size()))
            smallest = current;
    }
    if (!smallest) unsupported(failure);
    return *smallest;
}

}  // namespace halconv::runtime
