#include "kernels/channels_last.hpp"

#include <algorithm>

namespace halconv::runtime {

namespace {

/// From one pixel of a row to the next. A kernel forms indices some dozens of pixels outside its
/// image, and those must stay within 32 bits.
constexpr int64_t most_pixel_stride = 1 << 18;

/// A tensor core rounds toward zero, so its error grows with the length of a chain. Up to this
/// many terms, it stays below the rounding of a float16 result.
constexpr int64_t most_terms = 1 << 16;

bool has_whole_vectors(const Layout& images, const halconv_traits& traits) {
    const int lanes = traits.channel_lanes;
    if (std::abs(images.strides[3]) > most_pixel_stride) return false;
    return (images.extents[1] == 1 || images.strides[1] == 1) &&
           std::ranges::all_of(std::array{0, 2, 3}, [&](int axis) {
               const int64_t stride = images.extents[axis] == 1 ? 0 : images.strides[axis];
               return stride % lanes == 0 && (stride >= 0 || traits.through_maps == 0);
           });
}

bool is_im2col(const halconv_traits& traits) { return traits.index_space == HALCONV_SPACE_IM2COL; }

/// Whether a weight gradient's kernel takes each sum as one segment, and writes it in 16 bits.
bool rounds_its_sums(const halconv_traits& traits) { return traits.converts_to == HALCONV_FLOAT16; }

/// The steps of a weight gradient's whole sum, and the blocks that take each of its segments.
std::pair<int64_t, int64_t> steps_and_blocks(const halconv_traits& traits, const Shape& s) {
    if (is_im2col(traits)) {
        return {divide_up(s.terms(), traits.step_columns),
                divide_up(filled_up(traits, s.group_inputs()) * s.taps(), traits.tile_width) *
                    divide_up(s.group_outputs(), traits.tile_channels) * s.groups};
    }
    const bool banded = traits.index_space == HALCONV_SPACE_BANDED;
    return {divide_up(s.output_width + (banded ? 7 : 0), traits.step_columns) *
                divide_up(s.output_height, traits.step_rows) * s.batch,
            divide_up(s.groups, traits.tile_channels / traits.most_group_outputs) *
                divide_up(s.filter_width, traits.tile_width) *
                divide_up(s.filter_height * s.group_inputs(), traits.tile_height)};
}

}  // namespace

int64_t filled_up(const halconv_traits& traits, int64_t channels) {
    const int lanes = fills_vectors(traits) ? traits.channel_lanes : 1;
    return divide_up(channels, lanes) * lanes;
}

int64_t groups_per_bundle(const halconv_traits& traits, const Shape& shape) {
    const int64_t inputs = shape.group_inputs(), outputs = shape.group_outputs();
    const int lanes = std::max(traits.channel_lanes, 1);
    if (lanes > 1 && std::max(shape.in_channels, shape.out_channels) > most_pixel_stride) return 0;
    if (fills_vectors(traits) && shape.groups == 1) return 1;
    if (traits.index_space != HALCONV_SPACE_BUNDLED || traits.most_group_outputs == 1 ||
        fills_vectors(traits)) {
        const auto is_whole = [&](int64_t most, int64_t channels) {
            return (most == 1 ? shape.groups : channels) % lanes == 0;
        };
        return is_whole(traits.group_inputs.max, inputs) &&
                       is_whole(traits.most_group_outputs, outputs)
                   ? 1
                   : 0;
    }
    int64_t members = traits.group_inputs.max / std::max<int64_t>({inputs, outputs, 1});
    while (members > 0 && (shape.groups % members != 0 || members * inputs % lanes != 0 ||
                           members * outputs % lanes != 0))
        --members;
    return members;
}

bool has_too_long_a_chain(const halconv_traits& traits, const Shape& shape) {
    if (!is_im2col(traits) || (shape.is_weight_gradient() && !rounds_its_sums(traits)))
        return false;
    return (shape.operation == HALCONV_FORWARD
                ? filled_up(traits, shape.group_inputs()) * shape.taps()
                : shape.terms()) > most_terms;
}

Shape in_bundles(const halconv_traits& traits, Shape shape) {
    shape.groups /= std::max<int64_t>(groups_per_bundle(traits, shape), 1);
    return shape;
}

Segments segments_for(const halconv_traits& traits, const Shape& s, int processors) {
    if (traits.channels_last == 0 || traits.numerics == HALCONV_ORDERED || !s.is_weight_gradient())
        return s.segments;
    if (traits.index_space == HALCONV_SPACE_WINDOWED) {
        const int64_t tiles = divide_up(s.out_channels, traits.tile_channels) *
                              divide_up(s.filter_width, traits.tile_width) * s.filter_height *
                              s.group_inputs();
        const int64_t at_once =
            int64_t{processors} * traits.blocks_per_sm * std::max(traits.tiles_per_block, 1);
        return cut_into_segments(s, at_once / tiles, /*least_terms=*/8);
    }
    const auto [steps, blocks] = steps_and_blocks(traits, s);
    if (rounds_its_sums(traits)) return {steps, traits.step_columns, 1};
    const int64_t wanted =
        std::clamp<int64_t>(std::max(int64_t{processors} * traits.blocks_per_sm / blocks,
                                     divide_up(s.terms(), most_terms)),
                            1, most_segments);
    // A pipeline takes a few steps to fill.
    const int64_t each =
        std::max(divide_up(steps, wanted), std::min<int64_t>(steps, is_im2col(traits) ? 4 : 1));
    return {each * traits.step_rows, traits.step_columns, divide_up(steps, each)};
}

Job as_taken_by(const halconv_traits& traits, const Job& job, const Shape& shape) {
    if (traits.channels_last == 0) {
        Job dense = job.dense(shape);
        if (traits.type != HALCONV_FLOAT16) return dense;
        for (const Which which : all_tensors) dense[which].type = shape.element_type();
        return dense;
    }
    Job taken = job.dense(shape.is_weight_gradient() ? in_bundles(traits, shape) : shape);
    const auto channels_last = [&](Which which) {
        Extents extents = taken[which].extents();
        extents[1] = filled_up(traits, extents[1]);
        return Layout::channels_last(extents);
    };
    const auto take_images = [&](Which which) {
        const Layout& own = job[which].layout;
        const bool gets_border =
            which == Which::input && job.shape.repeats_pixels() && !shape.repeats_pixels();
        const bool will_do = !gets_border && starts_at_a_vector(traits, job[which]) &&
                             has_whole_vectors(own, traits) &&
                             filled_up(traits, own.extents[1]) == own.extents[1];
        taken[which] = will_do ? job[which] : job[which].with(channels_last(which));
    };
    take_images(Which::input);
    if (shape.is_weight_gradient()) {
        take_images(Which::weight);
        if (rounds_its_sums(traits)) taken.output.type = shape.element_type();
        // All but an im2col kernel's sums have their output channels innermost.
        Layout& sums = taken.output.layout = channels_last(Which::output);
        if (!is_im2col(traits)) {
            const auto [own_outputs, inputs, rows, columns] = sums.extents;
            const int64_t outputs = filled_up(traits, own_outputs);
            sums = {{outputs, inputs, rows, columns},
                    {1, rows * columns * outputs, columns * outputs, outputs}};
        }
    } else {
        take_images(Which::output);
        taken.weight = job.weight, taken.bias = job.bias.dense();
        if (traits.dense_weight != 0) {
            taken.weight.layout = channels_last(Which::weight);
            taken.own_group_stride.reset();
        }
    }
    return taken;
}

}  // namespace halconv::runtime
