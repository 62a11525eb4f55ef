#include "halconv/weight_gradient.hpp"

namespace halconv {

using namespace Halide;

WeightGradient::WeightGradient(const Accepts& accepts, IndexSpace space, Border border,
                               int term_multiple)
    : Conv2d(accepts) {
    define_padded(/*padding=*/true, border);
    if (space == IndexSpace::windowed) {
        define_windowed(border, term_multiple);
    } else {
        define_flat(border, term_multiple);
    }
    // Adding zero makes a negative zero positive, as adding up the segments would. So a lone
    // segment needs no second pass.
    result(site) = strict_float(sum(site) + zero);
    define_output(result(site));
}

WeightGradient::Place WeightGradient::place_of(const Expr& column, const Expr& row) const {
    const auto [band, piece] = divide(n, (output_width - 1) / segment_columns + 1);
    const auto [image, image_row] = divide(band * segment_rows + row, output_height);
    const Expr image_column = piece * segment_columns + column;
    return {image_column, image_row, unsafe_promise_clamped(min(image, batch - 1), 0, batch - 1),
            band * segment_rows + row < batch * output_height, image_column < output_width};
}

Expr WeightGradient::gradient_at(const Place& place, const Expr& wanted, Border border) const {
    const Expr pixel = unsafe_promise_clamped(place.row * output_width + place.column, 0,
                                              weight.dim(0).extent() - 1);
    const Expr planes = unsafe_promise_clamped(place.image * groups + min(g, groups - 1), 0,
                                               weight.dim(2).extent() - 1);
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
    line(x, y, ky, g, n) =
        padded(start.column * stride_x + x, start.row * stride_y + filter_row * dilation_y,
               unsafe_promise_clamped(min(channel, group_inputs - 1), 0, group_inputs - 1),
               min(g, groups - 1), start.image);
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
               unsafe_promise_clamped(min(channel, group_inputs - 1), 0, group_inputs - 1), g,
               place.image);
    filter(k, o, g, n) = gradient_at(place, exists, border);
    define_sum(zero, {r.x});
}

}  // namespace halconv
