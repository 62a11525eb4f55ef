#include "halconv/conv2d.hpp"

#include "halconv/border.hpp"
#include "halconv/clamp.hpp"
#include "halconv/half.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

Conv2d::Conv2d(const Accepts& accepts, IndexSpace space, Border border, int multiple,
               const Epilogue* epilogue, int tile_columns)
    : Operands(accepts), space_(space), epilogue_(epilogue) {
    if (accepts.channels_last) {
        define_channels_last(space, multiple, tile_columns);
        return;
    }
    if (space == IndexSpace::folded) {
        define_folded(border, std::max(multiple, 1));
        return;
    }
    define_padded(accepts.padding || multiple > 0, border, multiple > 0);
    if (space == IndexSpace::windowed) {
        define_windowed_filter(multiple);
        patch(x, y, kx, ky, c, g, n) =
            padded(x * stride_x + kx * dilation_x, y * stride_y + ky * dilation_y, c, g, n);
        define_sum(zero, {r.x, r.y, r.z});
    } else {
        define_flat_operands(space == IndexSpace::flat_batch);
        define_sum(zero, {r.x});
    }
    define_result(sum(site));
    const Expr value = space == IndexSpace::flat_batch
                           ? result(x + n * output_width * output_height, y, o, g, 0)
                           : result(x, y, o, g, n);
    define_output(stored(value, {x, y, o, g, n}));
}

Conv2d::Conv2d(const Accepts& accepts, Border border) : Operands(accepts), zeroes_overhang_(true) {
    define_padded(accepts.padding, border);
    define_windowed_filter();
}

void Conv2d::define_sum(const Expr& start, const std::vector<Expr>& term) {
    const auto around_term = [&](std::vector<Expr> before, const std::vector<Expr>& after) {
        before.insert(before.end(), term.begin(), term.end());
        before.insert(before.end(), after.begin(), after.end());
        return before;
    };
    const std::vector<Expr> image(site.begin() + 3, site.end());  // (g, n)
    std::vector<Expr> weight_index = around_term({}, {o, g, n});
    weight_index.resize(filter.dimensions());  // Only a weight gradient's filter changes with n.
    const FactorPair factors{patch(around_term({x, y}, image)), filter(weight_index)};
    multiply_and_sum(sum(site), cast(types.sum, start), {{factors}});
}

Expr Conv2d::plus_bias(const Expr& total) const {
    const Expr own =
        bias(min(o, group_outputs - 1), accepts.channels_last ? min(g, groups - 1) : Expr(g));
    // strict_float keeps the compiler from moving the bias into the sum.
    const Expr term = cast(total.type(), widened(own));
    if (!accepts.channels_last) return select(has_bias, strict_float(total + term), total);
    // Adding a negative zero changes no number. The choice is then made once for each channel.
    const Expr negative_zero = reinterpret<float>(reinterpret<uint32_t>(zero) | Expr(1U << 31));
    return strict_float(total + select(has_bias, term, negative_zero));
}

Expr Conv2d::finished(const Expr& total, const std::vector<Expr>& place) {
    const Expr value = epilogue_ != nullptr ? through_epilogue(total, place) : total;
    return rounded_to(types.element, clamp_keeping_nan(value, clamp_low, clamp_high));
}

void Conv2d::define_result(const Expr& whole_sum) {
    const Expr total = plus_bias(whole_sum);
    result(site) = finishes_in_output() ? total : finished(total, {x, y, o, g, n});
}

Expr Conv2d::stored(const Expr& value, const std::vector<Expr>& place) {
    return finishes_in_output() ? finished(value, place) : value;
}

void Conv2d::define_output(const Expr& value) {
    output(x, y, o, g, n) = value;
    declare_images(output.output_buffer(), accepts.most_group_outputs == 1);
}

void Conv2d::define_padded(bool padding, Border border, bool zeroes_channels) {
    const Expr channel =
        zeroes_channels ? promise_below(c, group_inputs) : clamp(c, 0, group_inputs - 1);
    const Expr wanted = zeroes_channels ? c < group_inputs : Internal::const_true();
    const Expr element = padding ? padded_in_any_mode(padded_with_zeros(channel, wanted, border),
                                                      {channel, g, n}, wanted, border)
                                 : input(clamp(likely(x), 0, input.width() - 1),
                                         clamp(likely(y), 0, input.height() - 1), channel, g, n);
    padded(x, y, c, g, n) = widened(element);
}

Expr Conv2d::padded_with_zeros(const Expr& channel, const Expr& wanted, Border border) const {
    const Expr column = x - pad_left, row = y - pad_top;
    if (border == Border::partitioned) {
        const Expr nearest = input(clamp(likely(column), 0, input.width() - 1),
                                   clamp(row, 0, input.height() - 1), channel, g, n);
        const Expr in_row = select(column < 0 || column >= input.width(), zero, likely(nearest));
        return select(row < 0 || row >= input.height(), zero, in_row);
    }
    const Expr inside = is_below(column, input.width()) && is_below(row, input.height());
    const Expr pixel = input(promise_below(column, input.width()),
                             promise_below(row, input.height()), channel, g, n);
    return or_zero(inside && wanted, pixel, border);
}

// A tile may overhang the padded image. A direct sum never stores what it computes there, so any
// pixel will do. In an FFT that pixel would add to the others' error, so it gets zeros.
Expr Conv2d::padded_in_any_mode(const Expr& zeros, const std::vector<Expr>& plane,
                                const Expr& wanted, Border border) const {
    if (!accepts.borders) return zeros;
    const Expr width = (output_width - 1) * stride_x + (filter_width - 1) * dilation_x + 1;
    const Expr height = (output_height - 1) * stride_y + (filter_height - 1) * dilation_y + 1;
    const auto pixel_at = [&](const Expr& position, const Expr& size, const Expr& before) {
        const BorderAxis axis{padding_mode, size, before};
        if (border != Border::branched) return axis.likely_own_pixel_at(position);
        const Expr nearby = axis.nearby_pixel_at(position);
        if (zeroes_overhang_) return promise_below(nearby, size);
        return promise_below(cast<int>(min(cast<uint32_t>(nearby), cast<uint32_t>(size - 1))),
                             size);
    };
    const Expr pixel = input(pixel_at(x, input.width(), pad_left),
                             pixel_at(y, input.height(), pad_top), plane[0], plane[1], plane[2]);
    Expr repeated = or_zero(wanted, pixel, border);
    if (zeroes_overhang_) {
        repeated = border == Border::branched
                       ? or_zero(is_below(x, width) && is_below(y, height), pixel)
                       : select(y < height, select(x >= width, zero, likely(pixel)), zero);
    }
    return select(padding_mode == HALCONV_PAD_ZEROS, zeros, repeated);
}

Expr Conv2d::or_zero(const Expr& wanted, const Expr& load, Border border) const {
    // Unlike select, this evaluates only what it chooses.
    const auto only_if = [&](const std::vector<Expr>& arguments) {
        return Internal::Call::make(load.type(), Internal::Call::if_then_else, arguments,
                                    Internal::Call::PureIntrinsic);
    };
    const Expr nothing = load.type().is_float() ? zero : constant(load.type(), 0);
    return border == Border::branched ? only_if({wanted, load, nothing})
                                      : select(wanted, only_if({wanted, load}), nothing);
}

// A term past the last channel is zero times zero. One zero would not do: the other may be an Inf.
void Conv2d::define_windowed_filter(int channel_multiple) {
    const bool rounds = channel_multiple > 0;
    r = RDom(0, filter_width, 0, filter_height, 0,
             rounds ? round_up(group_inputs, channel_multiple) : group_inputs, "r");
    const Expr row = min(ky, filter_height - 1) + filter_height * min(c, group_inputs - 1);
    const Expr value = weight_at(min(kx, filter_width - 1) + filter_width * row);
    filter(kx, ky, c, o, g) = rounds ? select(c < group_inputs, value, zero) : value;
}

void Conv2d::define_flat_operands(bool whole_batch) {
    r = RDom(0, filter_width * filter_height * group_inputs, "r");
    const auto [filter_rows, filter_column] = divide(k, filter_width);
    const auto [channel, filter_row] = divide(filter_rows, filter_height);
    tap(k) = {filter_column * dilation_x, filter_row * dilation_y, channel};

    const auto [rows, column] = divide(x, output_width);
    const auto [images, row_in_image] = divide(rows, output_height);
    const Expr row = whole_batch ? row_in_image : rows;
    const Expr image = whole_batch ? clamp(images, 0, batch - 1) : n;
    const Expr input_channel = promise_below(min(tap(k)[2], group_inputs - 1), group_inputs);
    patch(x, y, k, g, n) =
        padded(column * stride_x + tap(k)[0], row * stride_y + tap(k)[1], input_channel, g, image);
    filter(k, o, g) = weight_at(min(k, weight.dim(0).extent() - 1));
}

void Conv2d::define_folded(Border border, int channel_multiple) {
    define_padded(/*padding=*/true, border, /*zeroes_channels=*/true);
    r = RDom(0, filter_width * filter_height, 0, round_up(group_inputs, channel_multiple), "r");
    const Expr term = k + filter_width * filter_height * c;
    filter(k, c, o, g) =
        or_zero(c < group_inputs, weight_at(promise_below(term, weight.dim(0).extent())), border);

    const Expr pixels = output_width * output_height;
    const auto [image, pixel] = divide(x, pixels);
    const auto [row, column] = divide(pixel, output_width);
    const auto [filter_row, filter_column] = divide(k, filter_width);
    patch(x, y, k, c, g, n) = padded(promise_below(column, output_width) * stride_x +
                                         promise_below(filter_column, filter_width) * dilation_x,
                                     promise_below(row, output_height) * stride_y +
                                         promise_below(filter_row, filter_height) * dilation_y,
                                     c, g, promise_below(min(image, batch - 1), batch));
    define_sum(zero, {r.x, r.y});
    define_result(sum(site));

    places = RDom(0, pixels * batch, 0, group_outputs, 0, groups, "places");
    const auto [its_image, its_pixel] = divide(places.x, pixels);
    define_output(undef(types.element));
    const std::vector<Expr> place{promise_below(its_pixel, pixels), 0, places.y, places.z,
                                  promise_below(its_image, batch)};
    output(place) = stored(result(places.x, 0, places.y, places.z, 0), place);
    allow_any_order(output, 0);
}

void Conv2d::allow_any_order(const Func& func, int update) {
    for (Internal::Dim& loop : func.function().update(update).schedule().dims()) {
        if (loop.is_rvar()) loop.dim_type = Internal::DimType::PureRVar;
    }
}

Expr Conv2d::weight_at(const Expr& term) const {
    return widened(weight(term, min(o, group_outputs - 1), g));
}

}  // namespace halconv
