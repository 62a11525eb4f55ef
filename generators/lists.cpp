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

/// How far a skew moves a row, in columns. It is whole vectors of four, so copies stay aligned.
Expr shift(const Expr& skew, const Expr& row) { return skew * row % 8 * 4; }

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
        regions_across_ = evenly(output_width, listing.columns + 1 - row_pitch_);
        regions_down_ =
            evenly(output_height, min(listing.rows + 1 - bands_.size, listing.region_rows));
    } else {
        bands_ = {filter_height, 1};
        regions_across_ = evenly(output_width, listing.columns);
        regions_down_ = evenly(output_height, listing.region_rows);
    }

    words = RDom(0, listing.region_rows / 32, 0, divide_up(regions_across_.size, listing.lanes),
                 "words");
    lanes = RDom(0, listing.lanes, "lanes");
    define_marks();
    if (listing.skews) define_skews();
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

void Lists::define_skews() {
    const auto rows_like = [](const Expr& row) { return Expr(0x01010101U) << cast<uint32_t>(row); };
    tally(x, y, o, g, n) +=
        cast<int>(popcount(marks(x + 32 * words.y, words.x, o, g, n) & rows_like(y)));
    row_classes = RDom(0, 8, "row_classes");
    load(x, y, o, g, n) += tally((x - 4 * y * row_classes) % 32, row_classes, o, g, n);
    peak(y, o, g, n) = 0;
    peak(y, o, g, n) = max(peak(y, o, g, n), load(lanes, y, o, g, n));

    // The skew goes in the low digits of its price, so the least of those numbers names it.
    Expr best = Int(32).max();
    for (int each = 0; each < Listing::skew_count; ++each) {
        Expr price = 0;
        for (int i = 0; i < listing.channels; ++i)
            price += peak(each, min(o * listing.channels + i, group_outputs - 1), g, n);
        best = min(best, price * Listing::skew_count + each);
    }
    skew(o, g, n) = best % Listing::skew_count;

    Expr moved = cast<uint32_t>(0);
    for (int row = 0; row < 8; ++row) {
        const Expr column = x / 32 * 32 + (x - shift(skew_of(o / listing.channels), row)) % 32;
        moved = moved | (marks(column, word, o, g, n) & rows_like(row));
    }
    dealt(x, word, o, g, n) = moved;
}

Expr Lists::skew_of(const Expr& team) const { return listing.skews ? skew(team, g, n) : Expr(0); }

// A tiled kernel takes about 16 channels at once, so those are dense or not together.
Expr Lists::is_dense() {
    constexpr int together = 16, samples = 32;
    const Expr capacity = clamp(
        regions_across_.size * regions_down_.size / listing.outputs_per_slot, 1, listing.slots);
    Expr most = 0;
    for (int i = 0; i < together; ++i)
        most = max(most, longest(min(o * together + i, group_outputs - 1), g, n));
    crowded(o, g, n) = select(most > capacity, 1, 0);

    const Expr teams = divide_up(group_outputs, together);
    const Expr regions = regions_across_.count * regions_down_.count * batch;
    Expr seen = 0;
    for (int i = 0; i < samples; ++i) {
        // The multipliers spread the samples over all three axes.
        const auto part_of = [&](const Expr& size, int multiplier) {
            const float share = (static_cast<float>(i * multiplier % samples) + 0.5F) / samples;
            return within(cast<int>(cast<float>(size) * share), size);
        };
        seen += crowded(part_of(teams, 13), part_of(groups, 7), part_of(regions, 1));
    }
    return crowded(min(o / together, teams - 1), g, n) != 0 || seen > samples * 5 / 8;
}

void Lists::define_lists() {
    const Expr column = x + listing.lanes * words.y;
    const Expr current = (listing.skews ? dealt : marks)(column, words.x, min(o, group_outputs - 1),
                                                         g, n),
               here = cast<int>(popcount(current));
    count(x, o, g, n) += here;
    longest(o, g, n) = 0;
    longest(o, g, n) = max(longest(o, g, n), count(lanes, o, g, n));
    used(o, g, n) =
        select(o < group_outputs && !is_dense(), longest(min(o, group_outputs - 1), g, n), 0);

    // {marks still to pass, the latest word, where that starts}. It stops below 0, in the slot's
    // word.
    search(x, y, o, g, n) = {y, cast<uint32_t>(0), 0};
    const Tuple before = search(x, y, o, g, n);
    search(x, y, o, g, n) = select(before[0] < 0, before,
                                   Tuple(before[0] - here, current, column + 256 * 32 * words.x));
    const Tuple found = search(x, y, o, g, n);
    const Expr bit = position_of_bit(found[1], found[0] + cast<int>(popcount(found[1])));
    // An empty slot computes an output that is not stored, in the lane's own bank of shared memory.
    const Expr moved = shift(skew_of(min(o, group_outputs - 1) / listing.channels), bit);
    const Expr unskewed = listing.skews ? found[2] - x + (x - moved) % 32 : found[2];
    list(x, y, o, g, n) =
        select(found[0] < 0, unskewed + 256 * bit, min(x, regions_across_.size - 1));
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

    r = RDom(0, listing.staged ? row_pitch_ : filter_width, 0, bands_.size, 0, bands_.count, 0,
             group_inputs, "r");
    const Tuple own = entry(x, y, o, g, n);
    r.where(r.z * bands_.size + r.y < filter_height);
    const Expr team = o / listing.channels;
    settings(o, g, n) = {used(o, g, n), skew_of(team)};
    r.where(y < settings(o, g, n)[0]);
    // That implies this, which on most images spares most regions from staging anything.
    Expr busiest = 0;
    for (int i = 0; i < listing.channels; ++i)
        busiest = max(busiest, used(o / listing.channels * listing.channels + i, g, n));
    r.where(for_whole_block(busiest > 0));
    const Expr column = promise_below(own[0], regions_across_.size);
    const Expr row = promise_below(own[1], regions_down_.size);
    const Expr across = column * stride_x + r.x * dilation_x,
               down = row * stride_y + r.y * dilation_y;
    shifted(x, y, band, c, o, g, n) =
        window(x - shift(for_whole_block(skew_of(o)), y), y, band, c, g, n);
    FactorPair factors{window(across, down, r.z, r.w, g, n), filter(r.x, r.y, r.w, o, g)};
    if (listing.skews)
        factors.left =
            shifted(across + shift(settings(o, g, n)[1], down), down, r.z, r.w, team, g, n);
    if (listing.staged) {
        // A test at each tap would keep the loads from overlapping, so a row goes on to its pitch.
        // The extra products are -0, which changes no sum, not even one that is itself -0.
        const Expr minus_zero =
            reinterpret(zero.type(), bits_of(zero) | bits_of(zero).type().min());
        const Expr tap = taps(r.x + row_pitch_ * r.y, o, r.z, r.w, g);
        factors = {select(r.x < filter_width, likely(factors.left), minus_zero),
                   select(r.x < filter_width, likely(tap), zero)};
    }
    multiply_and_sum(sum(site), cast(types.sum, zero), {{factors}});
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
