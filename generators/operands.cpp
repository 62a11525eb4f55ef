#include "halconv/operands.hpp"

#include "halconv.h"

namespace halconv {

using Halide::Expr;

namespace {

/// The value, in a form that shows the compiler its range.
Expr narrowed(Sizes range, const Expr& value) {
    if (range.min == range.max) return range.min;
    const Expr at_least = Halide::max(value, range.min);
    return range.max == Sizes::unbounded ? at_least : Halide::min(at_least, range.max);
}

}  // namespace

Operands::Operands(const Accepts& accepts)
    : accepts(accepts), arguments_{input, weight, bias, survey} {
    declare_images(input, accepts.group_inputs.max == 1);
    if (accepts.channels_last) {
        weight.dim(0).set_stride(Expr());  // Halide takes it to be 1 unless told otherwise.
        for (int axis = 0; axis < weight.dimensions(); ++axis) weight.dim(axis).set_min(0);
    } else {
        declare_dense(weight);
    }
    if (accepts.dense_weight) {
        const int lanes = accepts.channel_lanes;
        weight.dim(2).set_stride(1);
        for (const int axis : {0, 1, 3, 4})
            weight.dim(axis).set_stride(weight.dim(axis).stride() / lanes * lanes);
        weight.set_host_alignment(lanes * types.element.bytes());
    }
    declare_dense(bias);

    filter_height = narrowed(accepts.filter_height, add_scalar("filter_height"));
    filter_width = narrowed(accepts.filter_width, add_scalar("filter_width"));
    stride_y = narrowed(accepts.stride_y, add_scalar("stride_y"));
    stride_x = narrowed(accepts.stride_x, add_scalar("stride_x"));
    dilation_y = narrowed(accepts.dilation_y, add_scalar("dilation_y"));
    dilation_x = narrowed(accepts.dilation_x, add_scalar("dilation_x"));
    pad_top = add_scalar("pad_top");
    pad_left = add_scalar("pad_left");
    padding_mode = accepts.borders ? add_scalar("padding_mode") : Expr(int{HALCONV_PAD_ZEROS});
    output_height = add_scalar("output_height");
    output_width = add_scalar("output_width");
    has_bias = add_scalar("has_bias") != 0;
    clamp_low = add_scalar("clamp_low", types.sum);
    clamp_high = add_scalar("clamp_high", types.sum);
    if (!types.element.is_float()) add_scalar("is_bfloat");  // For the pass convert_halves.
    zero = cast(types.working(), add_scalar("zero", Halide::Float(32)));
    add_scalar("fix_up_blocks");  // Only the pass skip_finite_tiles reads it.
    segment_rows = narrowed({}, add_scalar("segment_rows"));
    segment_columns = narrowed({}, add_scalar("segment_columns"));

    group_inputs = narrowed(accepts.group_inputs, input.dim(2).extent());
    group_outputs = accepts.channels_last
                        ? narrowed({1, accepts.most_group_outputs}, weight.dim(3).extent())
                        : weight.dim(1).extent();
    groups = input.dim(3).extent();
    batch = input.dim(4).extent();
}

void Operands::declare_images(Halide::OutputImageParam images, bool one_channel) const {
    if (!accepts.channels_last) return declare_dense(images);
    const auto whole_vectors = [&](const Expr& count) {
        return count / accepts.channel_lanes * accepts.channel_lanes;
    };
    for (int axis = 0; axis < 5; ++axis) images.dim(axis).set_min(0);
    for (const int axis : {0, 1, 4})
        images.dim(axis).set_stride(whole_vectors(images.dim(axis).stride()));
    // The vectors run along a group's channels, or across the groups if each has only one.
    const Expr channels = one_channel ? 1 : whole_vectors(images.dim(2).extent());
    images.dim(2).set_stride(1).set_extent(channels);
    images.dim(3).set_stride(channels);
    if (one_channel) images.dim(3).set_extent(whole_vectors(images.dim(3).extent()));
    images.set_host_alignment(
        std::max(accepts.channel_lanes * types.element.bytes(), images.type().bytes()));
}

Expr Operands::add_scalar(const char* name, Halide::Type type) {
    const Halide::Param<> parameter(type, name);
    arguments_.push_back(parameter);
    return parameter;
}

Halide::ImageParam Operands::add_images(const char* name, bool one_channel) {
    Halide::ImageParam images(types.element, 5, name);
    declare_images(images, one_channel);
    arguments_.push_back(images);
    return images;
}

void declare_dense(Halide::OutputImageParam buffer, int lanes) {
    Expr stride = 1;
    for (int axis = 0; axis < buffer.dimensions(); ++axis) {
        buffer.dim(axis).set_min(0).set_stride(stride);
        stride *= buffer.dim(axis).extent();
        if (axis > 0 || lanes == 1) continue;
        stride = stride / lanes * lanes;
        buffer.dim(0).set_extent(stride);
        buffer.set_host_alignment(lanes * buffer.type().bytes());
    }
}

}  // namespace halconv
