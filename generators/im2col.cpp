// The im2col index space, for the forward sum and for the weight gradient. It states a dense layer
// on channels-last tensors as one matrix product. The matrix `patch` has a row for each output
// pixel of the whole batch, and a column for each weight of a filter. It is never stored: a
// schedule gathers one tile of it at a time.
//
// The weights are counted with the channels fastest, then the filter's columns and rows. So each
// vector of them meets one vector of one pixel, which is one copy.
#include "halconv/half.hpp"
#include "halconv/multiply_and_sum.hpp"
#include "halconv/weight_gradient.hpp"

namespace halconv {

using namespace Halide;

Conv2d::Pixel Conv2d::pixel_at(const Expr& number) const {
    const auto [rows, column] = divide(number, output_width);
    const auto [image, row] = divide(rows, output_height);
    return {promise_below(column, output_width), promise_below(row, output_height),
            promise_below(image, batch), number < output_width * output_height * batch};
}

Conv2d::Tap Conv2d::tap_at(const Expr& number) const {
    const int lanes = accepts.channel_lanes;
    const Expr vectors = input.dim(2).extent() / lanes;
    const auto [taps, vector] = divide(number / lanes, vectors);
    const auto [row, column] = divide(taps, filter_width);
    return {promise_below(column, filter_width), promise_below(row, filter_height),
            vector * lanes + number % lanes,
            number / lanes < vectors * filter_width * filter_height};
}

Expr Conv2d::input_under(const Pixel& pixel, const Tap& term, const Expr& wanted) const {
    const Expr column = pixel.column * stride_x - pad_left + term.column * dilation_x;
    const Expr row = pixel.row * stride_y - pad_top + term.row * dilation_y;
    const Expr inside = is_below(column, input.width()) && is_below(row, input.height());
    return or_zero(inside && wanted,
                   input(promise_below(column, input.width()), promise_below(row, input.height()),
                         promise_below(term.channel, input.dim(2).extent()), g, pixel.image));
}

// A term past the last weight is zero times zero, so a schedule's steps need no guard.
void Conv2d::define_im2col(int term_multiple) {
    r = RDom(0, round_up(group_inputs * filter_width * filter_height, term_multiple), "r");
    const Expr pixels = output_width * output_height * batch;
    const Tap term = tap_at(k);
    patch(x, y, k, g, n) = input_under(pixel_at(min(x, pixels - 1)), term, term.exists);

    // The input's channels have been brought to whole vectors, and a dense weight's likewise. The
    // axis of those channels then reaches all of a filter.
    // A tile may overhang the last output channel. If it fetched that channel again, all blocks
    // would queue for the same few cache lines.
    const Expr channels = weight.dim(2).extent(), own_o = promise_below(o, group_outputs);
    const Expr exists = term.exists && o < group_outputs;
    filter(k, o, g) = accepts.dense_weight
                          ? or_zero(exists, weight(0, 0, promise_below(k, channels), own_o, g))
                          : or_zero(exists && term.channel < channels,
                                    weight(term.column, term.row,
                                           promise_below(term.channel, channels), own_o, g));
    multiply_and_sum(sum(site), zero,
                     {{{widened(patch(x, y, r.x, g, n)), widened(filter(r.x, o, g))}}});
    define_result(sum(site));

    const int lanes = accepts.channel_lanes;
    places = RDom(0, lanes, 0, (group_outputs - 1) / lanes + 1, 0, pixels, 0, groups, "places");
    const Pixel pixel = pixel_at(places.z);
    const Expr channel = places.y * lanes + places.x;
    const std::vector<Expr> place{pixel.column, pixel.row, channel, places.w, pixel.image};
    define_output(undef(types.element));
    output(place) = stored(result(places.z, 0, channel, places.w, 0), place);
    allow_any_order(output, 0);
}

// The same matrix, transposed: its columns are the outputs here, and its rows are the terms.
void WeightGradient::define_im2col(int term_multiple) {
    const int lanes = accepts.channel_lanes;
    const Expr length = segment_rows * term_multiple;
    r = RDom(0, length, "r");
    const Pixel pixel = pixel_at(n * length + k);
    patch(x, y, k, g, n) = input_under(pixel, tap_at(x), pixel.exists);
    filter(k, o, g, n) =
        or_zero(pixel.exists && o / lanes < group_outputs / lanes,
                weight(pixel.column, pixel.row, promise_below(o, group_outputs), g, pixel.image));
    multiply_and_sum(sum(site), zero,
                     {{{widened(patch(x, y, r.x, g, n)), widened(filter(r.x, o, g, n))}}});
}

}  // namespace halconv
