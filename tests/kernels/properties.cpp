#include "properties.hpp"

#include <rapidcheck.h>

#include <numeric>

#include "view.hpp"

namespace halconv::tests {

namespace {

/// From `least` to `most`, whatever the size that RapidCheck has reached.
int64_t pick(int64_t least, int64_t most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

bool one_in(int64_t odds) { return pick(1, odds) == odds; }

/// Mostly within `usual` of the range's start, and sometimes anywhere up to `rare`.
int64_t pick(halconv_range range, int64_t usual, int64_t rare) {
    const int64_t most = one_in(4) ? std::max<int64_t>(rare, range.min) : range.min + usual;
    return pick(range.min, std::min<int64_t>(most, range.max));
}

Shape random_shape(const halconv_traits& traits) {
    halconv_problem p = halconv_default_problem();
    p.batch = pick(1, 3);
    p.groups = one_in(3) ? pick(2, 9) : 1;
    p.in_channels = pick(traits.group_inputs, 3, 20) * p.groups;
    p.out_channels = pick({1, INT32_MAX}, 4, 70) * p.groups;
    p.has_bias = one_in(2) ? 1 : 0;
    p.filter_height = pick(traits.filter_height, 5, 70),
    p.filter_width = pick(traits.filter_width, 5, 70);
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
    return Shape(p);
}

/// The axes in any order and direction, with gaps; and for an operand, broadcast.
Extents random_strides(const Extents& extents, bool may_broadcast) {
    std::array axes{3, 2, 1, 0};
    const bool dense = one_in(2);
    for (int64_t i = dense ? 0 : pick(0, 23); i > 0; --i) std::ranges::prev_permutation(axes);
    Extents strides{};
    int64_t covered = 1;
    for (const int axis : axes) {
        const int64_t stride = covered + (dense ? 0 : pick(0, 1));
        covered = stride * extents[axis];
        strides[axis] = !dense && one_in(4) ? -stride : stride;
        if (!dense && may_broadcast && one_in(8)) strides[axis] = 0;
        if (extents[axis] == 1) strides[axis] = pick(-9, 9);
    }
    return strides;
}

/// Runs one problem on small integers. Their sums are exact, or in `fast` round to it.
class IntegerTrial {
public:
    IntegerTrial(const Testbed& testbed, const runtime::Kernel& kernel)
        : shape(random_shape(kernel.traits)), testbed_(testbed), kernel_(kernel) {
        shape.has_bias = 0;
        weight = draw().weight;
    }

    Operands draw() const {
        Operands operands = Operands::random(shape, pick(1, 1 << 30));
        for (std::vector<float>* values : {&operands.input, &operands.weight}) {
            for (float& value : *values) value = std::round(value);
        }
        return operands;
    }

    std::vector<float> operator()(const std::vector<float>& input) const {
        std::vector<float> output = Workload(testbed_, shape, {input, weight, {}})
                                        .run(harness::make_plan(testbed_, shape, kernel_));
        for (float& value : output) value = std::round(value * 16) / 16;
        return output;
    }

    Shape shape;
    std::vector<float> weight;

private:
    const Testbed& testbed_;
    runtime::Kernel kernel_;
};

void matches_the_reference(const Testbed& testbed, const runtime::Kernel& kernel) {
    const Shape shape = random_shape(kernel.traits);
    const AllStrides strides{
        random_strides(shape.input_extents(), true), random_strides(shape.weight_extents(), true),
        random_strides(shape.bias_extents(), true), random_strides(shape.output_extents(), false)};
    const runtime::PlanOptions options{HALCONV_FAST, kernel.name(), 0, {kernel}};
    RC_ASSERT(run_on_views(testbed, shape, strides, options, pick(1, 1 << 30)).fault == "");
}

void is_linear(const Testbed& testbed, const runtime::Kernel& kernel) {
    const IntegerTrial convolve(testbed, kernel);
    const auto mix = [](std::vector<float> a, const std::vector<float>& b) {
        for (size_t i = 0; i < a.size(); ++i) a[i] = 2 * a[i] - 3 * b[i];
        return a;
    };
    const std::vector<float> a = convolve.draw().input, b = convolve.draw().input;
    RC_ASSERT(convolve(mix(a, b)) == mix(convolve(a), convolve(b)));
}

/// An input moved right by a stride, with zeros coming in, moves the output by one.
void commutes_with_a_shift(const Testbed& testbed, const runtime::Kernel& kernel) {
    const IntegerTrial convolve(testbed, kernel);
    const Shape& s = convolve.shape;
    std::vector<float> input = convolve.draw().input, moved(input.size());
    for (int64_t i = 0; i < std::ssize(input); ++i) {
        if (i % s.width + s.stride_x < s.width) {
            moved[i + s.stride_x] = input[i];
        } else {
            input[i] = 0;
        }
    }
    const std::vector<float> before = convolve(input), after = convolve(moved);
    for (int64_t i = 0; i < std::ssize(before); ++i) {
        if (i % s.output_width > 0) RC_ASSERT(after[i] == before[i - 1]);
    }
}

/// One pixel of 1 draws each filter of its group, mirrored, and nothing else.
void answers_an_impulse_with_the_filter(const Testbed& testbed, const runtime::Kernel& kernel) {
    const IntegerTrial convolve(testbed, kernel);
    const Shape& s = convolve.shape;
    const int64_t c = pick(0, s.in_channels - 1), y = pick(0, s.height - 1),
                  x = pick(0, s.width - 1);
    std::vector<float> input(runtime::element_count(s.input_extents()));
    std::vector<float> drawn(runtime::element_count(s.output_extents()));
    input[(c * s.height + y) * s.width + x] = 1;
    const int64_t taps = s.filter_height * s.filter_width,
                  first = c / s.group_inputs() * s.group_outputs();
    for (int64_t o = first; o < first + s.group_outputs(); ++o) {
        for (int64_t tap = 0; tap < taps; ++tap) {
            const auto row =
                std::div(y + s.pad_top - tap / s.filter_width * s.dilation_y, s.stride_y);
            const auto column =
                std::div(x + s.pad_left - tap % s.filter_width * s.dilation_x, s.stride_x);
            if (row.rem != 0 || row.quot < 0 || row.quot >= s.output_height || column.rem != 0 ||
                column.quot < 0 || column.quot >= s.output_width)
                continue;
            drawn[(o * s.output_height + row.quot) * s.output_width + column.quot] =
                convolve.weight[o * s.terms() + c % s.group_inputs() * taps + tap];
        }
    }
    RC_ASSERT(convolve(input) == drawn);
}

}  // namespace

void check_properties(const Testbed& testbed, const runtime::Kernel& kernel) {
    setenv("RC_PARAMS", "seed=1 max_success=8", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
    EXPECT_TRUE(rc::check([&] {
        // Kernels that accept the same problems should still meet different ones.
        for (size_t skip = std::hash<std::string>()(kernel.name()) % 256; skip > 0; --skip)
            pick(0, 1);
        matches_the_reference(testbed, kernel);
        if (one_in(4)) is_linear(testbed, kernel);
        if (one_in(4)) commutes_with_a_shift(testbed, kernel);
        if (one_in(4)) answers_an_impulse_with_the_filter(testbed, kernel);
    }));
}

}  // namespace halconv::tests
