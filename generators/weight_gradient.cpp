#include "halconv/weight_gradient.hpp"

#include "halconv/half.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

WeightGradient::WeightGradient(const Accepts& accepts, IndexSpace space, Border border,
                               int term_multiple, int step_rows, bool rounds)
    : Conv2d(accepts) {
    if (accepts.channels_last) {
        declare_images(weight, accepts.most_group_outputs == 1);
        group_outputs = accepts.most_group_outputs == 1 ? 1 : weight.dim(2).extent();
        define_padded_channels_last();
    } else {
        define_padded(/*padding=*/true, border);
    }
    if (space == IndexSpace::windowed) {
        define_windowed(border, term_multiple);
    } else if (space == IndexSpace::flat) {
        define_flat(border, term_multiple);
    } else if (space == IndexSpace::im2col) {
        define_im2col(term_multiple);
    } else {
        define_boxed(space == IndexSpace::banded, term_multiple, step_rows);
    }
    // Adding zero makes a negative zero positive, as adding up the segments would. So a lone
    // segment needs no second pass.
    result(site) = rounded_to(rounds ? types.element : types.sum, strict_float(sum(site) + zero));
    if (space != IndexSpace::im2col) {
        define_output(result(site));
        return;
    }
    output(site) = result(site);
    declare_dense(output.output_buffer(), 16 / output.type().bytes());
}

WeightGradient::Place WeightGradient::place_of(const Expr& column, const Expr& row) const {
    const auto [band, piece] = divide(n, (output_width - 1) / segment_columns + 1);
    const auto [image, image_row] = divide(band * segment_rows + row, output_height);
    const Expr image_column = piece * segment_columns + column;
    return {image_column, image_row, promise_below(min(image, batch - 1), batch),
            band * segment_rows + row < batch * output_height, image_column < output_width};
}

Expr WeightGradient::gradient_at(const Place& place, const Expr& wanted, Border border) const {
    if (accepts.channels_last) {
        return widened(or_zero(wanted, weight(promise_below(place.column, weight.width()),
                                              promise_below(place.row, weight.height()), o,
                                              promise_below(g, groups), place.image)));
    }
    const Expr pixel =
        promise_below(place.row * output_width + place.column, weight.dim(0).extent());
    const Expr planes =
        promise_below(place.image * groups + min(g, groups - 1), weight.dim(2).extent());
    return or_zero(wanted, weight(pixel, min(o, group_outputs - 1), planes), border);
}

// A line runs on past its segment's last term, and may hold a NaN there. So the terms that overhang
// are left out of the sum.
void WeightGradient::define_windowed(Border border, int term_multiple) {
    r = RDom(0, round_up(segment_columns, term_multiple), 0, segment_rows, "r");
    const Place row = place_of(0, r.y);
    r.where(row.in_batch);
    r.where(r.x < min(segment_columns, output_width - row.column));

    const Place start = place_of(0, ky), place = place_of(kx, ky);
    const auto [channel, filter_row] = divide(y, filter_height);
    // A block may overhang the last group. A channels-last image has zeros there.
    const Expr group = accepts.channels_last ? Expr(g) : min(g, groups - 1);
    line(x, y, ky, g, n) = widened(
        padded(start.column * stride_x + x, start.row * stride_y + filter_row * dilation_y,
               promise_below(min(channel, group_inputs - 1), group_inputs), group, start.image));
    patch(x, y, kx, ky, g, n) = line(kx * stride_x + x * dilation_x, y, ky, g, n);
    filter(kx, ky, o, g, n) = gradient_at(place, place.in_row, border);
    define_sum(zero, {r.x, r.y});
}

// Here a term that overhangs is zero times zero, which changes no sum. So a schedule needs no
// guard.
void WeightGradient::define_flat(Border border, int term_multiple) {
    r = RDom(0, round_up(segment_columns * segment_rows, term_multiple), "r");
    const auto [row, column] = divide(k, segment_columns);
    const Place place = place_of(column, row);
    const Expr exists = row < segment_rows && place.in_batch && place.in_row;

    const auto [filter_rows, filter_column] = divide(x, filter_width);
    const auto [channel, filter_row] = divide(filter_rows, filter_height);
    constexpr int far_above = -(1 << 30);  // No filter reaches the image from there.
    patch(x, y, k, g, n) =
        padded(place.column * stride_x + filter_column * dilation_x,
               select(exists, place.row * stride_y, far_above) + filter_row * dilation_y,
               promise_below(min(channel, group_inputs - 1), group_inputs), g, place.image);
    filter(k, o, g, n) = gradient_at(place, exists, border);
    define_sum(zero, {r.x});
}

// A banded sum is the forward one with the output gradient as its filter: eight neighbouring
// weights share the input's columns, and each meets the gradient a column further to the left. A
// bundled sum needs no mask between groups, because the plan drops the weights that would join two
// of them.
void WeightGradient::define_boxed(bool banded, int columns, int rows) {
    const int shifts = banded ? band_pixels : 1, lanes = accepts.channel_lanes;
    const Expr boxes = segment_rows / rows;
    r = RDom(0, columns, 0, rows, 0, boxes, "r");
    const auto place = [&](const Expr& box, const Expr& column, const Expr& row) -> Place {
        const auto [rest, across] =
            divide(n * boxes + box, (output_width + (shifts - 2)) / columns + 1);
        const auto [image, down] = divide(rest, (output_height - 1) / rows + 1);
        const Expr left = across * columns + column, top = down * rows + row;
        return {left, top, promise_below(min(image, batch - 1), batch),
                image < batch && top < output_height, is_below(left, output_width)};
    };
    const Place corner = place(k, 0, 0), pixel = place(k, x, y);
    window(x, y, c, g, k, n) =
        padded(corner.column * stride_x + x, corner.row * stride_y + y, c, g, corner.image);
    const bool depthwise = accepts.most_group_outputs == 1;
    const Expr has_channel =
        depthwise ? g / lanes < groups / lanes : o / lanes < group_outputs / lanes && g < groups;
    gradients(x, y, o, g, k, n) = or_zero(pixel.in_batch && pixel.in_row && has_channel,
                                          weight(promise_below(pixel.column, weight.width()),
                                                 promise_below(pixel.row, weight.height()),
                                                 depthwise ? 0 : promise_below(o, group_outputs),
                                                 promise_below(g, groups), pixel.image));

    const Expr column = r.x - x % shifts;
    const Place term = place(r.z, column, r.y);
    const Expr filter_row = depthwise ? Expr(y) : y % filter_height,
               channel = depthwise ? 0 : y / filter_height;
    patch(x, y, c, g, k, n) = widened(window(x, y, c, g, k, n));
    filter(x, y, o, g, k, n) = widened(gradients(x, y, o, g, k, n));
    Expr value = patch(r.x * stride_x + x / shifts * shifts * dilation_x,
                       r.y * stride_y + filter_row * dilation_y, channel, g, r.z, n);
    // The terms that overhang must not meet an Inf. Tensor cores cannot leave any out.
    if (depthwise && !banded) {
        r.where(term.in_batch && term.column < output_width);
    } else {
        value = select(term.in_batch && term.in_row, value, zero);
    }
    multiply_and_sum(sum(site), zero, {{{value, filter(column, r.y, o, g, r.z, n)}}});
}

}  // namespace halconv
