#include "halconv/operands.hpp"

namespace halconv {

using Halide::Expr;

namespace {

/// The value, in a form that shows the compiler its range.
Expr within(Sizes range, const Expr& value) {
    if (range.min == range.max) return range.min;
    const Expr at_least = Halide::max(value, range.min);
    return range.max == Sizes::unbounded ? at_least : Halide::min(at_least, range.max);
}

}  // namespace

template <typename T>
Expr Operands::scalar(const char* name) {
    const Halide::Param<T> parameter{std::string(name)};
    arguments_.push_back(parameter);
    return parameter;
}

Operands::Operands(const Accepts& accepts) : arguments_{input, weight, bias} {
    declare_dense(input);
    declare_dense(weight);
    declare_dense(bias);

    filter_height = within(accepts.filter_height, scalar<int>("filter_height"));
    filter_width = within(accepts.filter_width, scalar<int>("filter_width"));
    stride_y = within(accepts.stride_y, scalar<int>("stride_y"));
    stride_x = within(accepts.stride_x, scalar<int>("stride_x"));
    dilation_y = within(accepts.dilation_y, scalar<int>("dilation_y"));
    dilation_x = within(accepts.dilation_x, scalar<int>("dilation_x"));
    pad_top = scalar<int>("pad_top");
    pad_left = scalar<int>("pad_left");
    output_height = scalar<int>("output_height");
    output_width = scalar<int>("output_width");
    has_bias = scalar<int>("has_bias") != 0;
    zero = scalar<float>("zero");

    group_inputs = within(accepts.group_inputs, input.dim(2).extent());
    group_outputs = weight.dim(1).extent();
    groups = input.dim(3).extent();
    batch = input.dim(4).extent();
}

void declare_dense(Halide::OutputImageParam buffer) {
    Expr stride = 1;
    for (int axis = 0; axis < buffer.dimensions(); ++axis) {
        buffer.dim(axis).set_min(0).set_stride(stride);
        stride *= buffer.dim(axis).extent();
    }
}

}  // namespace halconv
