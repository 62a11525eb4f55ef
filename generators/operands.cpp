#include "halconv/operands.hpp"

#include "halconv_kernel.h"

namespace halconv {

using Halide::Expr;

namespace {

/// The value, in a form that shows the compiler its range.
Expr within(Sizes range, const Expr& value) {
    if (range.min == range.max) return range.min;
    const Expr at_least = Halide::max(value, range.min);
    return range.max == Sizes::unbounded ? at_least : Halide::min(at_least, range.max);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define HALCONV_PARAMETER(type, name) Halide::Param<type> name{std::string(#name)};
struct Scalars {
    HALCONV_ARGUMENTS(HALCONV_SKIP, HALCONV_PARAMETER)
};

}  // namespace

Operands::Operands(const Accepts& accepts) : arguments_{input, weight, bias, survey, estimate} {
    declare_dense(input);
    declare_dense(weight);
    declare_dense(bias);

    const Scalars given;
#define HALCONV_LIST_SCALAR(type, name) arguments_.push_back(given.name);
    HALCONV_ARGUMENTS(HALCONV_SKIP, HALCONV_LIST_SCALAR)

    filter_height = within(accepts.filter_height, given.filter_height);
    filter_width = within(accepts.filter_width, given.filter_width);
    stride_y = within(accepts.stride_y, given.stride_y);
    stride_x = within(accepts.stride_x, given.stride_x);
    dilation_y = within(accepts.dilation_y, given.dilation_y);
    dilation_x = within(accepts.dilation_x, given.dilation_x);
    pad_top = given.pad_top;
    pad_left = given.pad_left;
    output_height = given.output_height;
    output_width = given.output_width;
    has_bias = given.has_bias != 0;
    clamp_low = given.clamp_low;
    clamp_high = given.clamp_high;
    zero = given.zero;
    square_size = given.square_size;
    square_rows = within({}, given.square_rows);
    square_columns = within({}, given.square_columns);
    reach_rows = given.reach_rows;
    reach_columns = given.reach_columns;
    floor_over_rtol = given.floor_over_rtol;
    segment_rows = within({}, given.segment_rows);
    segment_columns = within({}, given.segment_columns);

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
