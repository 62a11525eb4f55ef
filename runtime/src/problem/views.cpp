#include "problem/views.hpp"

namespace halconv::runtime {

namespace {

constexpr int64_t longest_row = int64_t{1} << 24;

bool is_one_row(const Layout& image) { return image.extents[3] == 1 || image.rows_join(); }

Job viewed(Job job, const Shape& row, const Extents& input_strides, const Extents& output_strides) {
    job.shape = row;
    job.input.layout = {row.x_extents(), input_strides};
    job.output.layout = {row.y_extents(), output_strides};
    return job;
}

/// Under a filter of one column, an image is one long row, and the taps lie a row's width apart.
std::optional<Job> image_as_a_row(const Job& job) {
    const Shape& s = job.shape;
    const int64_t width = s.width;
    const bool keeps_columns = s.filter_width == 1 && s.pad_left == 0 && s.output_width == width &&
                               (width == 1 || (s.stride_x == 1 && s.stride_y == 1));
    if (!keeps_columns || s.output_height == 1 || !is_one_row(job.input.layout) ||
        !is_one_row(job.output.layout) ||
        (s.height + std::abs(s.pad_top) + std::abs(s.pad_bottom) + s.dilation_y) * width >
            longest_row)
        return std::nullopt;
    Shape row = s;
    row.width = s.height * width, row.output_width = s.output_height * width;
    row.filter_width = s.filter_height, row.stride_x = s.stride_y;
    row.dilation_x = s.filter_height > 1 ? s.dilation_y * width : 1;
    row.pad_left = s.pad_top * width, row.pad_right = s.pad_bottom * width;
    row.height = row.output_height = row.filter_height = row.stride_y = row.dilation_y = 1;
    row.pad_top = row.pad_bottom = 0;
    const auto joined = [](const Layout& image) -> Extents {
        return {image.strides[0], image.strides[1], 0, image.strides[image.extents[3] > 1 ? 3 : 2]};
    };
    return viewed(job, row, joined(job.input.layout), joined(job.output.layout));
}

/// A filter that covers its image makes a fully connected layer. That is a 1 x 1 filter over one
/// row, with a pixel for each image. Both tensors are then transposed on their way.
std::optional<Job> batch_as_a_row(const Job& job) {
    const Shape& s = job.shape;
    const Layout &input = job.input.layout, &output = job.output.layout;
    const int64_t pixels = s.height * s.width;
    const bool covers = s.filter_height == s.height && s.filter_width == s.width &&
                        s.pad_top == 0 && s.pad_left == 0 &&
                        s.output_height * s.output_width == 1 &&
                        (pixels == 1 || (s.dilation_y * s.dilation_x == 1 && input.is_dense()));
    if (!covers || s.batch == 1 || s.batch > longest_row ||
        std::max(input.span(), output.span()) > max_elements)
        return std::nullopt;
    Shape row = s;
    row.in_channels = s.in_channels * pixels;
    row.width = row.output_width = s.batch;
    row.batch = row.height = row.filter_height = row.filter_width = 1;
    row.stride_y = row.stride_x = row.dilation_y = row.dilation_x = 1;
    row.pad_bottom = row.pad_right = 0;
    return viewed(job, row, {0, pixels == 1 ? input.strides[1] : 1, 0, input.strides[0]},
                  {0, output.strides[1], 0, output.strides[0]});
}

}  // namespace

std::vector<Job> other_views(const Job& job) {
    std::vector<Job> views;
    if (job.shape.operation != HALCONV_FORWARD || job.shape.repeats_pixels() || job.mask)
        return views;
    for (const auto& view : {image_as_a_row(job), batch_as_a_row(job)}) {
        if (view) views.push_back(*view);
    }
    return views;
}

std::optional<Job> signals_as_rows(const Job& job) {
    const Shape& s = job.shape;
    const Layout &input = job.input.layout, &output = job.output.layout;
    const bool is_line = s.height * s.filter_height * s.output_height == 1 && s.pad_top == 0;
    if (s.operation != HALCONV_FORWARD || !is_line || s.repeats_pixels() || s.batch == 1 ||
        s.groups == 1 || s.batch > longest_row || job.mask ||
        std::max(input.span(), output.span()) > max_elements)
        return std::nullopt;
    Shape image = s;
    image.height = image.output_height = s.batch;
    image.batch = image.stride_y = image.dilation_y = 1;
    image.pad_bottom = 0;
    const auto stacked = [](const Layout& signals) -> Extents {
        return {0, signals.strides[1], signals.strides[0], signals.strides[3]};
    };
    return viewed(job, image, stacked(input), stacked(output));
}

std::optional<Job> transposed_view(const Job& job) {
    const Shape& given = job.shape;
    if (given.operation != HALCONV_FORWARD || given.filter_width > 1 || given.filter_height == 1 ||
        job.own_group_stride)
        return std::nullopt;
    Job view = job;
    Shape& s = view.shape;
    std::swap(s.height, s.width), std::swap(s.output_height, s.output_width);
    std::swap(s.filter_height, s.filter_width);
    std::swap(s.stride_y, s.stride_x), std::swap(s.dilation_y, s.dilation_x);
    std::swap(s.pad_top, s.pad_left), std::swap(s.pad_bottom, s.pad_right);
    for (const Which which : {Which::input, Which::weight, Which::output})
        view[which].layout = job[which].layout.with_axes_exchanged(2, 3);
    if (job.mask) view.mask = job.mask->with(job.mask->layout.with_axes_exchanged(2, 3));
    return view;
}

}  // namespace halconv::runtime
