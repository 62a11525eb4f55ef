#include "halconv/lists.hpp"

#include "halconv/for_whole_block.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

namespace {

/// Where a word's set bit number `rank` is, by bisection.
Expr position_of_bit(const Expr& word, Expr rank) {
    Expr position = 0;
    for (int width = 16; width > 0; width /= 2) {
        const Expr below =
            cast<int>(popcount((word >> cast<uint32_t>(position)) & ((1 << width) - 1)));
        position = select(rank < below, position, position + width);
        rank = select(rank < below, rank, rank - below);
    }
    return position;
}

}  // namespace

Accepts Listing::accepts() const {
    if (!staged) return {.types = types};
    const Sizes one = Sizes::exactly(1);
    return {{}, Sizes::up_to(widest_staged_filter), one, one, one, one, {}, true, types};
}

Lists::Lists(const Listing& listing, Border border)
    : Conv2d(listing.accepts(), border), listing(listing) {
    const auto evenly = [](const Expr& size, const Expr& most) {
        const Expr count = divide_up(size, most);
        return Pieces{clamp(divide_up(size, count), 1, most), count};
    };
    row_pitch_ = divide_up(filter_width, listing.tap_multiple) * listing.tap_multiple;
    if (listing.staged) {
        bands_ = evenly(filter_height, min(listing.band_taps / row_pitch_, listing.rows / 2));
        regions_across_ = evenly(output_width, listing.columns + 1 - filter_width);
        regions_down_ =
            evenly(output_height, min(listing.rows + 1 - bands_.size, listing.region_rows));
    } else {
        bands_ = {filter_height, 1};
        regions_across_ = evenly(output_width, listing.columns);
        regions_down_ = evenly(output_height, listing.region_rows);
    }

    define_marks();
    define_lists();
    define_listed_sums();
    define_updated_output();
}

Lists::Corner Lists::corner_of(const Expr& region) const {
    const auto [rows, column] = divide(region, regions_across_.count);
    const auto [image, row] = divide(rows, regions_down_.count);
    return {promise_below(column * regions_across_.size, output_width),
            promise_below(row * regions_down_.size, output_height), clamp(image, 0, batch - 1)};
}

void Lists::define_marks() {
    const ImageParam estimate = add_images("estimate", /*one_channel=*/false);
    bits = RDom(0, 32, "bits");
    const Corner corner = corner_of(n);
    const Expr row_in_region = 32 * word + bits;
    const Expr inside = x < min(regions_across_.size, output_width - corner.left) &&
                        row_in_region < min(regions_down_.size, output_height - corner.top);
    const Expr column = clamp(corner.left + x, 0, output_width - 1);
    const Expr row = clamp(corner.top + row_in_region, 0, output_height - 1);
    const Expr magnitude = magnitude_of(estimate(column, row, o, g, corner.image));
    const Expr marked = inside && magnitude >= infinite_bits(types.element);
    marks(x, word, o, g, n) = cast<uint32_t>(0);
    marks(x, word, o, g, n) =
        marks(x, word, o, g, n) | (cast<uint32_t>(marked) << cast<uint32_t>(bits));
}

Expr Lists::is_dense(const Expr& channel, const Expr& group, const Expr& region) const {
    const Expr capacity = clamp(
        regions_across_.size * regions_down_.size / listing.outputs_per_slot, 1, listing.slots);
    Expr most = 0;
    for (int i = 0; i < listing.channels; ++i) {
        const Expr neighbour = channel / listing.channels * listing.channels + i;
        most = max(most, longest(min(neighbour, group_outputs - 1), group, region));
    }
    return most > capacity;
}

void Lists::define_lists() {
    words = RDom(0, listing.region_rows / 32, 0, divide_up(regions_across_.size, listing.lanes),
                 "words");
    lanes = RDom(0, listing.lanes, "lanes");
    const Expr column = x + listing.lanes * words.y;
    const Expr current = marks(column, words.x, min(o, group_outputs - 1), g, n),
               here = cast<int>(popcount(current));
    count(x, o, g, n) += here;
    longest(o, g, n) = 0;
    longest(o, g, n) = max(longest(o, g, n), count(lanes, o, g, n));
    used(o, g, n) = select(o < group_outputs && !is_dense(o, g, n),
                           longest(min(o, group_outputs - 1), g, n), 0);

    // {marks still to pass, the latest word, where that starts}. It stops below 0, in the slot's
    // word.
    search(x, y, o, g, n) = {y, cast<uint32_t>(0), 0};
    const Tuple before = search(x, y, o, g, n);
    search(x, y, o, g, n) = select(before[0] < 0, before,
                                   Tuple(before[0] - here, current, column + 256 * 32 * words.x));
    const Tuple found = search(x, y, o, g, n);
    const Expr bit = position_of_bit(found[1], found[0] + cast<int>(popcount(found[1])));
    // An empty slot computes an output that is not stored, in the lane's own bank of shared memory.
    list(x, y, o, g, n) =
        select(found[0] < 0, found[2] + 256 * bit, min(x, regions_across_.size - 1));
    entry(x, y, o, g, n) = {list(x, y, o, g, n) % 256, list(x, y, o, g, n) / 256};
}

void Lists::define_listed_sums() {
    const Corner corner = corner_of(n);
    const Expr first_row = band * bands_.size;
    window(x, y, band, c, g, n) = padded(corner.left * stride_x + x,
                                         corner.top * stride_y + first_row + y, c, g, corner.image);
    const auto [tap_row, tap_column] = divide(k, row_pitch_);
    taps(k, o, band, c, g) =
        filter(unsafe_promise_clamped(tap_column, 0, row_pitch_),
               promise_below(min(first_row + tap_row, filter_height - 1), filter_height), c, o, g);

    r = RDom(0, filter_width, 0, bands_.size, 0, bands_.count, 0, group_inputs, "r");
    const Tuple own = entry(x, y, o, g, n);
    r.where(r.z * bands_.size + r.y < filter_height);
    r.where(y < used(o, g, n));
    // That implies this, which on most images spares most regions from staging anything.
    Expr busiest = 0;
    for (int i = 0; i < listing.channels; ++i)
        busiest = max(busiest, used(o / listing.channels * listing.channels + i, g, n));
    r.where(for_whole_block(busiest > 0));
    const Expr column = promise_below(own[0], regions_across_.size);
    const Expr row = promise_below(own[1], regions_down_.size);
    const Expr pixel = window(column * stride_x + r.x * dilation_x,
                              row * stride_y + r.y * dilation_y, r.z, r.w, g, n);
    const Expr tap =
        listing.staged ? taps(r.x + row_pitch_ * r.y, o, r.z, r.w, g) : filter(r.x, r.y, r.w, o, g);
    multiply_and_sum(sum(site), cast(types.sum, zero), {{FactorPair{pixel, tap}}});
    // The runtime clamps afterwards.
    result(site) = cast(types.element, plus_bias(sum(site)));
}

void Lists::define_updated_output() {
    define_output(undef(types.element));
    const OutputImageParam image = output.output_buffer();
    const Expr regions = regions_across_.count * regions_down_.count * batch;

    listed = RDom(
        {{0, listing.lanes}, {0, listing.slots}, {0, group_outputs}, {0, groups}, {0, regions}},
        "listed");
    const std::vector<Expr> slot{listed[0], listed[1], listed[2], listed[3], listed[4]};
    listed.where(slot[1] <
                 min(used(slot[2], slot[3], slot[4]), count(slot[0], slot[2], slot[3], slot[4])));
    const Corner corner = corner_of(listed[4]);
    output(promise_below(corner.left + list(slot) % 256, image.width()),
           promise_below(corner.top + list(slot) / 256, image.height()), slot[2], slot[3],
           corner.image) = result(slot);
    allow_any_order(output, 0);

    // The survey looks only at the first output of each plane, so a dense region marks that too.
    const Expr nan = reinterpret(types.element, bits_of(zero) | bits_of(zero).type().max());
    dense = RDom(0, group_outputs, 0, groups, 0, regions, "dense");
    dense.where(used(dense.x, dense.y, dense.z) < longest(dense.x, dense.y, dense.z));
    output(0, 0, dense.x, dense.y, corner_of(dense.z).image) = nan;
    allow_any_order(output, 1);  // Several regions may write the same value.
}

}  // namespace halconv
