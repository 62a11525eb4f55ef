// The parts of Conv2d that read channels-last images, and their index spaces with masks.
#include "halconv/conv2d.hpp"
#include "halconv/half.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

void Conv2d::define_channels_last(IndexSpace space, int multiple, int tile_columns) {
    if (space == IndexSpace::im2col) return define_im2col(std::max(multiple, 1));
    define_padded_channels_last();
    if (space == IndexSpace::banded) {
        define_banded(std::max(multiple, 1));
    } else if (space == IndexSpace::clipped) {
        define_clipped(tile_columns, std::max(multiple, 1));
    } else if (space == IndexSpace::bundled) {
        define_bundled();
    } else {
        define_windowed_weights(std::max(multiple, 1));
        filter(kx, ky, c, o, g) = widened(weights(kx, ky, c, o, g));
        patch(x, y, kx, ky, c, g, n) = widened(
            padded(x * stride_x + kx * dilation_x, y * stride_y + ky * dilation_y, c, g, n));
        define_sum(zero, {r.x, r.y, r.z});
    }
    // The clipped space's padding comes after its sum, because a kernel may compute the sum twice.
    define_result(space == IndexSpace::clipped
                      ? sum(site) + (sum_over_padding(true) + sum_over_padding(false))
                      : sum(site));
    define_output(stored(result(site), {x, y, o, g, n}));
}

void Conv2d::define_windowed_weights(int channel_multiple) {
    const Expr group = min(g, groups - 1);
    if (!accepts.dense_weight) {
        r = RDom(0, filter_width, 0, filter_height, 0, group_inputs, "r");
        weights(kx, ky, c, o, g) = weight(min(kx, filter_width - 1), min(ky, filter_height - 1), c,
                                          min(o, group_outputs - 1), group);
        return;
    }
    // Beyond the last channel, both operands are zero. If a tile that overhangs the weight fetched
    // its edge again, all blocks would queue for the same few cache lines.
    r = RDom(0, filter_width, 0, filter_height, 0, round_up(group_inputs, channel_multiple), "r");
    const int lanes = accepts.channel_lanes;
    const Expr channels = weight.dim(2).extent();
    weights(kx, ky, c, o, g) =
        or_zero(is_in_filter(kx, ky) && c / lanes < channels / lanes && o < group_outputs,
                weight(promise_below(kx, filter_width), promise_below(ky, filter_height),
                       promise_below(c, channels), promise_below(o, group_outputs), group));
}

// The channels are tested a vector at a time, so that all lanes of a load have the same answer.
void Conv2d::define_padded_channels_last() {
    const int lanes = accepts.channel_lanes;
    const Expr channels = input.dim(2).extent(), column = x - pad_left, row = y - pad_top;
    const bool one_channel = accepts.group_inputs.max == 1;
    const Expr has_channel =
        one_channel ? g / lanes < groups / lanes : c / lanes < channels / lanes && g < groups;
    const Expr inside = is_below(column, input.width()) && is_below(row, input.height());
    const std::vector<Expr> plane{one_channel ? 0 : promise_below(c, channels),
                                  promise_below(g, groups), min(n, batch - 1)};
    const Expr pixel = input(promise_below(column, input.width()),
                             promise_below(row, input.height()), plane[0], plane[1], plane[2]);
    padded(x, y, c, g, n) = padded_in_any_mode(or_zero(inside && has_channel, pixel), plane,
                                               has_channel, Border::branched);
}

// A zero weight alone would not do, because the input beside it may be an Inf.
void Conv2d::define_masked_sum(const Expr& real, const Expr& column, const Expr& tap_column) {
    const Expr pixel = widened(padded(column, y * stride_y + r.y * dilation_y, r.z, g, n));
    const FactorPair factors{select(real, pixel, zero),
                             widened(weights(tap_column, r.y, r.z, o, g))};
    multiply_and_sum(sum(site), zero, {{factors}});
}

// For a filter row (a b c), the pixels 0 to 3 take these weights from the columns 0 to 5:
//
//     a b c . . .
//     . a b c . .
//     . . a b c .
//     . . . a b c
void Conv2d::define_banded(int row_multiple) {
    constexpr int pixels = band_pixels, column_multiple = 16;  // The terms of an instruction.
    r = RDom(0, round_up(filter_width + (pixels - 1), column_multiple), 0,
             round_up(filter_height, row_multiple), 0, 1, "r");
    define_surrounded_weights();
    const Expr tap_column = r.x - x % pixels;
    define_masked_sum(is_in_filter(tap_column, r.y), x / pixels * pixels + r.x, tap_column);
}

Expr Conv2d::is_in_filter(const Expr& column, const Expr& row) const {
    return is_below(column, filter_width) && is_below(row, filter_height);
}

void Conv2d::define_surrounded_weights() {
    weights(kx, ky, c, o, g) = or_zero(
        is_in_filter(kx, ky), weight(promise_below(kx, filter_width),
                                     promise_below(ky, filter_height), 0, 0, min(g, groups - 1)));
}

// A term that meets the padding is zero, unless its weight is a NaN or an Inf. So it is enough to
// know that of each whole row of the filter, and of each column.
Expr Conv2d::sum_over_padding(bool across) {
    const Var tap_axis = across ? kx : ky, axis = across ? x : y;
    const std::string name = across ? "column" : "row";
    const RDom taps(0, across ? filter_width : filter_height, name + "s");
    // Taking a weight twice changes nothing. Unlike a guard, it lets a batch of loads start at
    // once.
    constexpr int batch = 16;
    const Expr length = across ? filter_height : filter_width, channel = min(g, groups - 1);
    const RDom batches(0, (length - 1) / batch + 1, name + "_batches");
    Expr of_batch = zero;
    for (int i = 0; i < batch; ++i) {
        const Expr other = min(batches * batch + i, length - 1);
        of_batch =
            strict_float(of_batch + zero * widened(across ? weight(kx, other, 0, 0, channel)
                                                          : weight(other, ky, 0, 0, channel)));
    }
    Func times_zero("zero_times_" + name), over_padding(name + "s_over_padding");
    times_zero(tap_axis, g) = Halide::sum(of_batch);
    const Expr pixel = axis + taps - (across ? pad_left : pad_top);
    const Expr size = across ? input.width() : input.height();
    over_padding(axis, g) =
        Halide::sum(select(pixel < 0 || pixel >= size, times_zero(taps, g), zero));
    padding_terms.insert(padding_terms.end(), {times_zero, over_padding});
    return over_padding(axis, g);
}

void Conv2d::define_clipped(int columns, int rows) {
    const Expr width = min(input.width(), filter_width + (columns - 1));
    const Expr height = min(input.height(), filter_height + (rows - 1));
    r = RDom(0, round_up(width, columns), 0, round_up(height, rows), "r");
    define_surrounded_weights();
    // From a tile's corner to its first term, in the padded image.
    const auto first_term = [](const Expr& corner, const Expr& before, const Expr& slack) {
        return max(min(corner, before + slack), before) - corner;
    };
    const Expr left = x / columns * columns, top = y / rows * rows;
    const Expr column = first_term(left, pad_left, input.width() - width) + r.x;
    const Expr row = first_term(top, pad_top, input.height() - height) + r.y;
    // The terms that overhang the image are over the padding too, which does no harm.
    const Expr tap_column = column - x % columns, tap_row = row - y % rows;
    const Expr pixel = widened(padded(left + column, top + row, 0, g, n));
    multiply_and_sum(sum(site), zero,
                     {{{select(is_in_filter(tap_column, tap_row), pixel, zero),
                        widened(weights(tap_column, tap_row, 0, o, g))}}});
}

// The images come with a bundle as their group, and the weight with its own groups. The sum always
// has the terms of the largest bundle and filter that the kernel accepts.
void Conv2d::define_bundled() {
    const Expr inputs = weight.dim(2).extent(), outputs = weight.dim(3).extent();
    const Expr members = divide(input.dim(2).extent(), inputs).first;
    group_outputs = members * outputs;
    r = RDom(0, accepts.filter_width.max, 0, accepts.filter_height.max, 0, accepts.group_inputs.max,
             "r");
    const auto [member, own_o] = divide(o, outputs);
    const auto own_c = [&, member = member](const Expr& channel) {
        return channel - member * inputs;
    };
    const auto is_tap = [&, member = member](const Expr& column, const Expr& row,
                                             const Expr& channel) {
        return is_below(own_c(channel), inputs) && member < members && column < filter_width &&
               row < filter_height;
    };
    weights(kx, ky, c, o, g) = or_zero(
        is_tap(kx, ky, c),
        weight(promise_below(kx, filter_width), promise_below(ky, filter_height),
               promise_below(own_c(c), inputs), promise_below(own_o, outputs),
               promise_below(min(g, groups - 1) * members + member, weight.dim(4).extent())));
    define_masked_sum(is_tap(r.x, r.y, r.z), x * stride_x + r.x * dilation_x, r.x);
}

}  // namespace halconv
