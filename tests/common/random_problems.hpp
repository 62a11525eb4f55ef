// Random problems and layouts, drawn by RapidCheck.
#pragma once

#include <rapidcheck.h>

#include "sweep.hpp"
#include "view.hpp"

namespace halconv::tests {

/// From `least` to `most`, whatever the size that RapidCheck has reached.
inline int64_t pick(int64_t least, int64_t most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

inline bool one_in(int64_t odds) { return pick(1, odds) == odds; }

/// Mostly within `usual` of the range's start, and sometimes anywhere up to `rare`.
inline int64_t pick(halconv_range range, int64_t usual, int64_t rare) {
    const int64_t most = one_in(4) ? std::max<int64_t>(rare, range.min) : range.min + usual;
    return pick(range.min, std::min<int64_t>(most, range.max));
}

/// One that a kernel with these traits accepts.
inline Shape random_shape(const halconv_traits& traits) {
    halconv_problem p = halconv_default_problem();
    p.batch = pick(1, 3);
    p.groups = one_in(3) ? pick(2, 9) : 1;
    p.in_channels = pick(traits.group_inputs, 3, 20) * p.groups;
    p.out_channels = pick({1, INT32_MAX}, 4, 70) * p.groups;
    p.operation = traits.operation;
    p.type = traits.type, p.long_sums = harness::has_long_sums(traits) ? 1 : 0;
    if (p.type == HALCONV_FLOAT16 && one_in(2)) p.type = HALCONV_BFLOAT16;
    p.channels_last = traits.channels_last;
    p.separable = traits.method == HALCONV_METHOD_SEPARABLE ? 1 : 0;
    p.has_bias = one_in(2) && p.operation != HALCONV_WEIGHT_GRADIENT ? 1 : 0;
    p.has_clamp = one_in(4) && p.operation != HALCONV_WEIGHT_GRADIENT ? 1 : 0;
    p.clamp_low = 0, p.clamp_high = one_in(2) ? 6 : INFINITY;
    const int64_t longest = traits.through_maps != 0 ? 24 : 70;  // A map reaches 128 pixels.
    p.filter_height = pick(traits.filter_height, 5, longest),
    p.filter_width = pick(traits.filter_width, 5, longest);
    p.stride_y = pick(traits.stride_y, 1, 6), p.stride_x = pick(traits.stride_x, 1, 6);
    p.dilation_y = pick(traits.dilation_y, 1, 4), p.dilation_x = pick(traits.dilation_x, 1, 4);
    const auto side = [&](int64_t reach, int64_t stride, int64_t& before, int64_t& after) {
        if (traits.accepts_padding != 0 && one_in(2))
            before = pick(0, reach + 1), after = pick(0, reach + 1);
        return std::max<int64_t>(reach - before - after, 1) + pick({0, INT32_MAX}, 9, 70) * stride +
               pick(0, stride - 1);
    };
    p.height = side((p.filter_height - 1) * p.dilation_y + 1, p.stride_y, p.pad_top, p.pad_bottom);
    p.width = side((p.filter_width - 1) * p.dilation_x + 1, p.stride_x, p.pad_left, p.pad_right);

    // The scalar reference must stay quick, so the largest problems give up some of their counts.
    for (int64_t* count : {&p.batch, &p.out_channels, &p.in_channels}) {
        const int64_t least =
            count == &p.batch ? 1
                              : p.groups * (count == &p.in_channels ? traits.group_inputs.min : 1);
        if (Shape(p).flops() > 1e7) *count = least;
    }
    return harness::with_whole_vectors(p, traits);
}

inline AllStrides random_strides(const Shape& shape) {
    return random_strides(shape, [](int64_t least, int64_t most) { return pick(least, most); });
}

/// Seeded, and quick, unless the environment says otherwise.
template <typename Property>
bool holds(Property property) {
    setenv("RC_PARAMS", "seed=1 max_success=8", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
    return rc::check(property);
}

}  // namespace halconv::tests
