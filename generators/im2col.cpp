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
            promise_below(image, batch), image, number < output_width * output_height * batch};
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
void Conv2d::define_im2col_operands(int term_multiple) {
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
}

TensorMap Conv2d::map_of(const ImageParam& images, std::array<Expr, 2> first,
                         std::array<Expr, 2> step) const {
    return {.extents = {images.dim(2).extent() * groups, images.width(), images.height(), batch},
            .strides = {images.dim(0).stride(), images.dim(1).stride(), images.dim(4).stride()},
            .first = std::move(first),
            .count = {output_width, output_height},
            .step = std::move(step)};
}

Expr Conv2d::mapped_input(const Pixel& pixel, const Tap& term) const {
    return MappedElement{
        input_under(pixel, term, pixel.exists && term.exists),
        map_of(input, {-pad_left, -pad_top}, {stride_x, stride_y}),
        {g * input.dim(2).extent() + term.channel, pixel.column * stride_x - pad_left,
         pixel.row * stride_y - pad_top, pixel.any_image},
        {term.column * dilation_x, term.row * dilation_y}}
        .call();
}

// A tensor map gathers one tap at a time, so zeros bring each tap's channels to whole runs.
void Conv2d::define_mapped_operands(int run) {
    const Expr channels = input.dim(2).extent(), runs = divide_up(channels, run);
    const Expr taps = filter_width * filter_height;
    r = RDom(0, run, 0, runs * taps, "r");
    const auto [tap_number, own_run] = divide(k, runs);
    const auto [row, column] = divide(tap_number, filter_width);
    const Expr channel = own_run * run + c, exists = channel < channels;
    patch(x, y, c, k, g, n) = mapped_input(pixel_at(x), {column, row, channel, exists});

    const TensorMap filters{.extents = {channels, taps, group_outputs, groups},
                            .strides = {channels, weight.dim(3).stride(), weight.dim(4).stride()}};
    const Expr own_weight =
        weight(promise_below(column, filter_width), promise_below(row, filter_height),
               promise_below(channel, channels), promise_below(o, group_outputs), g);
    filter(c, k, o, g) = MappedElement{
        or_zero(exists && o < group_outputs, own_weight),
        filters,
        {channel, tap_number, o,
         g}}.call();
    multiply_and_sum(sum(site), zero,
                     {{{widened(patch(x, y, r.x, r.y, g, n)), widened(filter(r.x, r.y, o, g))}}});
}

void Conv2d::define_im2col(int term_multiple) {
    if (accepts.through_maps) {
        define_mapped_operands(term_multiple);
    } else {
        define_im2col_operands(term_multiple);
    }
    define_result(sum(site));

    const int lanes = accepts.channel_lanes;
    const Expr pixels = output_width * output_height * batch;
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
    const Expr gradient =
        or_zero(pixel.exists && o / lanes < group_outputs / lanes,
                weight(pixel.column, pixel.row, promise_below(o, group_outputs), g, pixel.image));
    if (accepts.through_maps) {
        // Each tap has whole runs of channels. Tiles that overhang the weights or the group read
        // other elements of the tensors, and those sums are not stored.
        const Expr weights = input.dim(2).extent() * filter_width * filter_height;
        patch(x, y, k, g, n) = mapped_input(pixel, tap_at(select(x < weights, x, 0)));
        filter(k, o, g, n) = MappedElement{
            gradient,
            map_of(weight, {0, 0}, {1, 1}),
            {g * group_outputs + o, pixel.column, pixel.row,
             pixel.any_image}}.call();
    } else {
        patch(x, y, k, g, n) = input_under(pixel, tap_at(x), pixel.exists);
        filter(k, o, g, n) = gradient;
    }
    multiply_and_sum(sum(site), zero,
                     {{{widened(patch(x, y, r.x, g, n)), widened(filter(r.x, o, g, n))}}});
}

}  // namespace halconv
