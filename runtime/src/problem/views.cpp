#include "problem/views.hpp"

#include <optional>

namespace halconv::runtime {

namespace {

constexpr int64_t longest_row = int64_t{1} << 24;

/// Whether each row follows the last, as if they were one.
bool rows_join(const Layout& image) {
    return image.extents[2] == 1 || image.extents[3] == 1 ||
           image.strides[2] == image.extents[3] * image.strides[3];
}

int64_t pixel_stride(const Layout& image) { return image.strides[image.extents[3] > 1 ? 3 : 2]; }

/// Under a filter of one column, an image is one long row, and the taps lie a row's width apart.
std::optional<Shape> image_as_a_row(const Shape& s, const Layouts& layouts) {
    const int64_t width = s.width;
    const bool keeps_columns = s.filter_width == 1 && s.pad_left == 0 && s.output_width == width &&
                               (width == 1 || (s.stride_x == 1 && s.stride_y == 1));
    if (!keeps_columns || s.output_height == 1 || !rows_join(layouts.input) ||
        !rows_join(layouts.output) ||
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
    const auto joined = [](const Layout& image) -> halconv_layout {
        return {1, 0, {image.strides[0], image.strides[1], 0, pixel_stride(image)}};
    };
    row.input = joined(layouts.input), row.output = joined(layouts.output);
    return row;
}

/// A filter that covers its image makes a fully connected layer. That is a 1 x 1 filter over one
/// row, with a pixel for each image. Both tensors are then transposed on their way.
std::optional<Shape> batch_as_a_row(const Shape& s, const Layouts& layouts) {
    const int64_t pixels = s.height * s.width;
    const bool covers = s.filter_height == s.height && s.filter_width == s.width &&
                        s.pad_top == 0 && s.pad_left == 0 &&
                        s.output_height * s.output_width == 1 &&
                        (pixels == 1 || (s.dilation_y * s.dilation_x == 1 && layouts.input.dense));
    if (!covers || s.batch == 1 || s.batch > longest_row ||
        std::max(layouts.input.span(), layouts.output.span()) > max_elements)
        return std::nullopt;
    Shape row = s;
    row.in_channels = s.in_channels * pixels;
    row.width = row.output_width = s.batch;
    row.batch = row.height = row.filter_height = row.filter_width = 1;
    row.stride_y = row.stride_x = row.dilation_y = row.dilation_x = 1;
    row.pad_bottom = row.pad_right = 0;
    row.input = {
        1, 0, {0, pixels == 1 ? layouts.input.strides[1] : 1, 0, layouts.input.strides[0]}};
    row.output = {1, 0, {0, layouts.output.strides[1], 0, layouts.output.strides[0]}};
    return row;
}

}  // namespace

std::vector<Shape> other_views(const Shape& shape, bool keeps_batch) {
    std::vector<Shape> views;
    if (shape.operation != HALCONV_FORWARD || !shape.has_arithmetic() || shape.border) return views;
    const Layouts layouts(shape);
    for (const auto& view : {image_as_a_row(shape, layouts),
                             keeps_batch ? std::nullopt : batch_as_a_row(shape, layouts)}) {
        if (view) views.push_back(*view);
    }
    return views;
}

}  // namespace halconv::runtime
