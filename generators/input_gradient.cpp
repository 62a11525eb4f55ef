#include "halconv/input_gradient.hpp"

#include "halconv/for_whole_block.hpp"
#include "halconv/half.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

namespace {

/// One axis of a phase, where the stride is known only at run time. Pixels are counted from the
/// phase's first one inside the image.
struct Phase {
    Phase(const Expr& first_tap, const Expr& filter, const Expr& stride, const Expr& pad)
        : first_tap(first_tap),
          most_taps(divide_up(filter, stride)),
          has_most(first_tap + (most_taps - 1) * stride < filter),
          taps(select(has_most, most_taps, most_taps - 1)),
          first_pixel(first_tap - pad % stride + select(first_tap < pad % stride, stride, 0)),
          first_output(pad / stride + select(first_tap < pad % stride, 1, 0)) {}

    /// Divides by the number of taps. The host prepares a division by either number that it can be.
    std::pair<Expr, Expr> divide_by_taps(const Expr& number) const {
        const Expr quotient = select(has_most, divide(number, most_taps).first,
                                     divide(number, max(most_taps - 1, 1)).first);
        return {quotient, number - quotient * taps};
    }

    Expr first_tap, most_taps, has_most, taps;
    Expr first_pixel, first_output;  ///< The output is the one that meets it with the first tap.
};

}  // namespace

InputGradient::InputGradient(const Accepts& accepts, IndexSpace space, int step_channels)
    : Conv2d(accepts) {
    if (space == IndexSpace::im2col) {
        define_im2col(step_channels);
    } else {
        define_windowed();
    }
}

// The taps are taken from the last to the first, as `ordered` promises.
void InputGradient::define_windowed() {
    const int across = accepts.stride_x.max, down = accepts.stride_y.max;
    const int columns = (accepts.filter_width.max - 1) / across + 1;
    const int rows = (accepts.filter_height.max - 1) / down + 1;
    r = RDom(0, columns, 0, rows, "r");
    const Expr term_x = columns - 1 - r.x, term_y = rows - 1 - r.y;
    const Expr tap_x = o % across + across * term_x, tap_y = o / across + down * term_y;
    // With a plain `<`, Halide would move a staged tile's corner by the filter's size.
    r.where(is_below(tap_x, filter_width) && is_below(tap_y, filter_height));

    const int lanes = accepts.channel_lanes;
    const Expr inside = is_below(x, input.width()) && is_below(y, input.height());
    padded(x, y, c, g, n) =
        or_zero(inside && g / lanes < groups / lanes,
                input(promise_below(x, input.width()), promise_below(y, input.height()), 0,
                      promise_below(g, groups), n));
    filter(kx, ky, g) = widened(
        weight(min(kx, filter_width - 1), min(ky, filter_height - 1), 0, 0, min(g, groups - 1)));
    multiply_and_sum(
        sum(site), zero,
        {{{widened(padded(x - term_x, y - term_y, 0, g, n)), filter(tap_x, tap_y, g)}}});
    define_result(sum(site));

    const Expr column = x + pad_left, row = y + pad_top;
    define_output(result(column / across, row / down, column % across + row % down * across, g, n));
}

// A stride and a dilation never come together on one axis, so one formula serves for both.
void InputGradient::define_im2col(int step_channels) {
    const int lanes = accepts.channel_lanes;
    // The weight's vectors run along o, which is the layer's input channel.
    weight.dim(3).set_stride(1);
    weight.dim(2).set_stride(weight.dim(2).stride() / lanes * lanes);

    const Expr width = output_width, height = output_height;
    output_width = divide_up(width, stride_x), output_height = divide_up(height, stride_y);
    const Expr pixels = output_width * output_height * batch;
    const auto axes_of = [&](const Expr& phase) {
        const auto [row, column] = divide(phase, stride_x);
        return std::pair(Phase(column, filter_width, stride_x, pad_left),
                         Phase(row, filter_height, stride_y, pad_top));
    };
    const auto [across, down] = axes_of(n);

    // Successive steps go along a row of the filter, so they read nearly the same pixels. A phase
    // that meets no tap has one step of zeros.
    const Expr channels = weight.dim(2).extent(), runs = divide_up(channels, step_channels);
    const Expr steps = across.taps * runs * down.taps;
    r = RDom(0, step_channels, 0, across.most_taps * runs * down.most_taps, "r");
    r.where(below_for_whole_block(r.y, max(steps, 1)));
    const auto [rest, term_x] = across.divide_by_taps(k);
    const auto [term_y, run] = divide(rest, runs);
    const Expr channel = run * step_channels + c;

    const Pixel pixel = pixel_at(min(x, pixels - 1));
    const Expr column = pixel.column + across.first_output - term_x * dilation_x;
    const Expr row = pixel.row + down.first_output - term_y * dilation_y;
    const Expr has_channel =
        run * (step_channels / lanes) + c / lanes < input.dim(2).extent() / lanes;
    Expr gradient =
        or_zero(is_below(column, input.width()) && is_below(row, input.height()) && has_channel &&
                    steps > 0,
                input(promise_below(column, input.width()), promise_below(row, input.height()),
                      promise_below(channel, input.dim(2).extent()), g, pixel.image));
    const Expr vectors = divide_up(group_outputs, lanes);
    const Expr tap_x = across.first_tap + stride_x * term_x;
    const Expr tap_y = down.first_tap + stride_y * term_y;
    Expr own_weight =
        or_zero(channel < channels && o / lanes < vectors && steps > 0,
                weight(promise_below(tap_x, filter_width), promise_below(tap_y, filter_height),
                       promise_below(channel, channels), promise_below(o, group_outputs), g));
    if (accepts.through_maps) {
        // One grid serves all phases. It starts as far back as any term reaches.
        const Expr left = pad_left / stride_x - (across.most_taps - 1) * dilation_x;
        const Expr top = pad_top / stride_y - (down.most_taps - 1) * dilation_y;
        const TensorMap images = map_of(input, {left, top}, {1, 1});
        const Expr own = select(steps > 0, g * input.dim(2).extent() + channel, images.extents[0]);
        const std::array place{own, left + pixel.column, top + pixel.row, pixel.image};
        const std::array offset{across.first_output - term_x * dilation_x - left,
                                down.first_output - term_y * dilation_y - top};
        gradient = MappedElement{gradient, images, place, offset}.call();
        const Expr taps = filter_width * filter_height;
        const TensorMap filters{
            .extents = {vectors * lanes, taps, channels, groups},
            .strides = {vectors * lanes, weight.dim(2).stride(), weight.dim(4).stride()}};
        const Expr tap = select(steps > 0, tap_y * filter_width + tap_x, taps);
        own_weight = MappedElement{own_weight, filters, {o, tap, channel, g}}.call();
    }
    patch(x, y, c, k, g, n) = gradient;
    filter(c, k, o, g, n) = own_weight;
    multiply_and_sum(
        sum(site), zero,
        {{{widened(patch(x, y, r.x, r.y, g, n)), widened(filter(r.x, r.y, o, g, n))}}});
    define_result(sum(site));

    places = RDom({{0, lanes}, {0, vectors}, {0, pixels}, {0, groups}, {0, stride_x * stride_y}},
                  "places");
    const Expr own_o = places.y * lanes + places.x, phase = places[4];
    const Pixel own = pixel_at(places.z);
    const Expr own_column = own.column * stride_x + axes_of(phase).first.first_pixel;
    const Expr own_row = own.row * stride_y + axes_of(phase).second.first_pixel;
    places.where(is_below(own_column, width) && is_below(own_row, height));
    define_output(undef(types.element));
    output(promise_below(own_column, width), promise_below(own_row, height), own_o, places.w,
           own.image) = result(places.z, 0, own_o, places.w, phase);
    allow_any_order(output, 0);
}

}  // namespace halconv
