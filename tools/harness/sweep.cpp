#include "sweep.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "kernels/channels_last.hpp"
#include "kernels/tensor_maps.hpp"
#include "planning/choice.hpp"
#include "problem/problem_string.hpp"
#include "workload.hpp"

namespace halconv::harness {

namespace {

int nearest(halconv_range range, int wanted) { return std::clamp(wanted, range.min, range.max); }

std::set<int> within(halconv_range range, const std::set<int>& wanted) {
    std::set<int> values;
    for (const int value : wanted) values.insert(nearest(range, value));
    if (range.max <= 128) values.insert(range.max);
    return values;
}

std::set<int> around(int tile) {
    return {1, 2, std::max(tile - 1, 1), tile, tile + 1, 2 * tile + 3};
}

/// A problem by the size of its output, so that changing the filter leaves the tiling as it was.
struct Sketch {
    explicit Sketch(const halconv_traits& traits)
        : inputs(nearest(traits.group_inputs, 2)),
          filter_height(nearest(traits.filter_height, 2)),
          filter_width(nearest(traits.filter_width, 3)),
          stride_y(traits.stride_y.min),
          stride_x(traits.stride_x.min),
          dilation_y(traits.dilation_y.min),
          dilation_x(traits.dilation_x.min),
          operation(traits.operation),
          type(traits.type),
          long_sums(has_long_sums(traits) ? 1 : 0),
          channels_last(traits.channels_last),
          traits(traits) {}

    int batch = 1, groups = 1, outputs = 3, height = 3, width = 5;
    int inputs, filter_height, filter_width, stride_y, stride_x, dilation_y, dilation_x, operation;
    int type, long_sums, channels_last;
    int pad_top = 0, pad_bottom = 0, pad_left = 0, pad_right = 0, bias = 0, clamp = 0;
    int padding_mode = HALCONV_PAD_ZEROS;
    halconv_traits traits;

    /// Padding comes on top, and adds to the output.
    Shape shape() const {
        halconv_problem p = halconv_default_problem();
        p.batch = batch;
        p.groups = groups;
        p.in_channels = int64_t{inputs} * groups;
        p.out_channels = int64_t{outputs} * groups;
        p.height = (height - 1) * stride_y + (filter_height - 1) * dilation_y + 1;
        p.width = (width - 1) * stride_x + (filter_width - 1) * dilation_x + 1;
        p.filter_height = filter_height, p.filter_width = filter_width;
        p.stride_y = stride_y, p.stride_x = stride_x;
        p.dilation_y = dilation_y, p.dilation_x = dilation_x;
        p.pad_top = pad_top, p.pad_bottom = pad_bottom;
        p.pad_left = pad_left, p.pad_right = pad_right;
        p.padding_mode = padding_mode;
        p.operation = operation;
        p.separable =
            traits.method == HALCONV_METHOD_SEPARABLE && operation == HALCONV_FORWARD ? 1 : 0;
        p.type = type, p.channels_last = channels_last;
        p.long_sums = operation == HALCONV_WEIGHT_GRADIENT ? 0 : long_sums;
        p.has_bias = operation == HALCONV_WEIGHT_GRADIENT ? 0 : bias;
        p.has_clamp = operation == HALCONV_WEIGHT_GRADIENT ? 0 : clamp;
        p.clamp_low = -0.5F, p.clamp_high = 3;
        return with_whole_vectors(p, traits);
    }
};

/// A list of problems that each differ from one in a single size.
struct Variations {
    Sketch base;
    std::vector<Shape> shapes{base.shape()};

    void operator()(int Sketch::* size, const std::set<int>& values) {
        for (const int value : values) {
            Sketch sketch = base;
            if (std::exchange(sketch.*size, value) != value) shapes.push_back(sketch.shape());
        }
    }
};

/// Sizes that straddle a forward kernel's tiles and steps.
void vary_forward_sizes(Variations& vary, const halconv_traits& traits) {
    const Sketch& base = vary.base;
    vary(&Sketch::width, around(traits.tile_width));
    vary(&Sketch::height, around(traits.tile_height));
    if (traits.transformed_columns > 0) {
        vary(&Sketch::width, around(traits.transformed_columns));
    } else if (traits.method == HALCONV_METHOD_FFT) {
        vary(&Sketch::width, around(traits.transform_size + 1 - base.filter_width));
        vary(&Sketch::filter_width, within(traits.filter_width, around(traits.filter_part)));
    }
    if (traits.method == HALCONV_METHOD_FFT && traits.transforms_rows_only == 0) {
        vary(&Sketch::height, around(traits.transform_size + 1 - base.filter_height));
        vary(&Sketch::filter_height, within(traits.filter_height, around(traits.filter_part)));
    }
    vary(&Sketch::inputs, within(traits.group_inputs, around(traits.step_channels)));
    // Deep enough for any schedule to take its sum in several parts.
    const int deep =
        std::max(traits.split_terms, 2048) * 2 / (base.filter_height * base.filter_width);
    if (traits.method != HALCONV_METHOD_FFT)
        vary(&Sketch::inputs, {nearest(traits.group_inputs, deep + 1)});

    std::set<int> widths = around(traits.step_columns), heights = around(traits.step_rows);
    for (int size = 1; size <= 17; ++size) widths.insert(size);
    vary(&Sketch::filter_width, within(traits.filter_width, widths));
    vary(&Sketch::filter_height, within(traits.filter_height, heights));
}

/// The same for a kernel whose tiles are of weights, and whose steps are of the output's pixels.
void vary_weight_gradient_sizes(Variations& vary, const halconv_traits& traits) {
    vary(&Sketch::filter_width, within(traits.filter_width, around(traits.tile_width)));
    vary(&Sketch::filter_height, within(traits.filter_height, around(traits.tile_height)));
    vary(&Sketch::inputs, within(traits.group_inputs, {1, traits.tile_height + 1}));
    vary(&Sketch::width, around(traits.step_columns));
    // Rows that are cut, segments that straddle images, and several subtotals of them.
    vary(&Sketch::width, {601});
    vary(&Sketch::height, {1, 59});
    vary(&Sketch::batch, {37, 1201});
}

/// More than one tile of weights each way, and more than one segment.
void overhang_weight_tiles(Sketch& sketch, const halconv_traits& traits) {
    sketch.filter_width = nearest(traits.filter_width, std::min(traits.tile_width, 32) + 1);
    sketch.filter_height = nearest(traits.filter_height, 2);
    sketch.inputs =
        nearest(traits.group_inputs, std::max(traits.tile_height, traits.tile_width / 32) / 2 + 1);
    if (traits.tiles_groups != 0) sketch.groups = std::exchange(sketch.outputs, 2);
    sketch.width = traits.step_columns + 2;
    sketch.height = 300 / sketch.width;
}

/// Those gradients that a forward kernel can compute by itself.
void add_gradients(std::vector<Shape>& shapes, const halconv_traits& traits) {
    Sketch plain(traits);
    plain.operation = HALCONV_INPUT_GRADIENT;
    plain.batch = plain.groups = 2;
    plain.bias = 1;
    std::swap(plain.inputs, plain.outputs);
    Sketch cropped = plain, strided = plain, exchanged(traits);
    cropped.pad_top = cropped.pad_right = std::max(plain.filter_height, plain.filter_width) + 1;
    strided.stride_y = strided.stride_x = 2;
    strided.clamp = cropped.clamp = 1;
    strided.filter_height *= 2, strided.filter_width *= 2;
    exchanged.operation = HALCONV_WEIGHT_GRADIENT;
    exchanged.batch = 2;
    exchanged.height = traits.filter_height.min, exchanged.width = traits.filter_width.min;
    exchanged.pad_left = 1;
    for (const Sketch& sketch : {plain, cropped, strided, exchanged}) {
        if (runtime::refusal(traits, sketch.shape(), {}, HALCONV_TF32).empty())
            shapes.push_back(sketch.shape());
    }
}

/// For a kernel of the input gradient: phases of every length, in every order, with pixels at the
/// far edges that no tap meets.
void add_strides(std::vector<Shape>& shapes, const halconv_traits& traits) {
    Sketch sketch(traits);
    sketch.batch = 2, sketch.bias = 1;
    for (const int stride : within(traits.stride_x, {2, 3})) {
        sketch.stride_x = stride, sketch.stride_y = nearest(traits.stride_y, 2);
        for (const int filter : within(traits.filter_width, {1, 2, 3, 4, 7})) {
            sketch.filter_width = filter;
            sketch.filter_height = nearest(traits.filter_height, 8 - filter);
            for (sketch.pad_left = 0; sketch.pad_left <= stride; ++sketch.pad_left) {
                sketch.pad_top = stride - sketch.pad_left;
                shapes.push_back(sketch.shape());
            }
        }
    }
}

/// An input gradient's kernel takes no dilation beside a stride. Nor does one with a fixed stride
/// take a single output, because Shape may then lengthen that stride.
halconv_problem as_accepted_gradient(halconv_problem p, const halconv_traits& traits) {
    if (p.stride_y > 1) p.dilation_y = 1;
    if (p.stride_x > 1) p.dilation_x = 1;
    if (traits.stride_y.max < INT32_MAX || p.dilation_y > 1)
        p.height = std::max(p.height, (p.filter_height - 1) * p.dilation_y + 1 + p.stride_y);
    if (traits.stride_x.max < INT32_MAX || p.dilation_x > 1)
        p.width = std::max(p.width, (p.filter_width - 1) * p.dilation_x + 1 + p.stride_x);
    return p;
}

/// Strides, dilations and a single row of taps, which the runtime brings to an FFT by phases.
void add_phases(std::vector<Shape>& shapes, const halconv_traits& traits) {
    Sketch phased(traits), line(traits);
    phased.stride_y = phased.dilation_x = 2;
    phased.filter_height = 2 * phased.filter_height - 1;
    phased.pad_top = phased.pad_left = phased.bias = 1;
    line.filter_height = 1;
    for (const Sketch& sketch : {phased, line}) {
        if (runtime::refusal(traits, sketch.shape(), {}, HALCONV_TF32).empty())
            shapes.push_back(sketch.shape());
    }
}

/// For a kernel that draws its own border: each kind, in three widths.
void add_borders(std::vector<Shape>& shapes, const halconv_traits& traits) {
    Sketch sketch(traits);
    for (sketch.padding_mode = HALCONV_PAD_REFLECT; sketch.padding_mode <= HALCONV_PAD_SYMMETRIC;
         ++sketch.padding_mode) {
        for (const int size : {2, 9, 40}) {
            sketch.width = size, sketch.height = size + 1;
            // The widest padding that the kernel draws, one more than that, or just a little.
            const int side = std::min(size + sketch.filter_width - 1, size + sketch.filter_height);
            const int padding = size == 2 ? side - 1 : size == 9 ? side - 2 : 2;
            sketch.pad_top = sketch.pad_right = padding,
            sketch.pad_left = sketch.pad_bottom = padding + 1;
            shapes.push_back(sketch.shape());
        }
    }
}

}  // namespace

bool has_long_sums(const halconv_traits& traits) {
    return traits.sum_type == HALCONV_FLOAT64 && traits.type != HALCONV_FLOAT64;
}

Shape with_whole_vectors(halconv_problem p, const halconv_traits& traits) {
    if (traits.channels_last == 0) return Shape(p);
    if (traits.operation == HALCONV_INPUT_GRADIENT) p = as_accepted_gradient(p, traits);
    if (runtime::fills_vectors(traits) && p.groups > 1) {
        p.in_channels = runtime::filled_up(traits, p.in_channels / p.groups) * p.groups;
        p.out_channels = runtime::filled_up(traits, p.out_channels / p.groups) * p.groups;
    }
    int64_t& in_runs = p.operation == HALCONV_INPUT_GRADIENT ? p.out_channels : p.in_channels;
    const int64_t runs = runtime::mapped_channel_multiple(traits, p) * p.groups;
    in_runs = runtime::divide_up(in_runs, runs) * runs;
    const int64_t most = traits.most_group_outputs > 0 ? traits.most_group_outputs : INT32_MAX;
    const int64_t most_inputs = runtime::fills_vectors(traits) ? INT32_MAX : most;
    const int64_t inputs = std::min(p.in_channels / p.groups, most_inputs), groups = p.groups;
    const int64_t whole =
        std::min(runtime::divide_up(inputs, traits.channel_lanes) * traits.channel_lanes, most);
    for (const auto& [c, o] : {std::pair(inputs, std::min(p.out_channels / groups, most)),
                               std::pair(inputs, inputs), std::pair(whole, whole)}) {
        for (p.groups = groups; p.groups < groups + traits.channel_lanes; ++p.groups) {
            p.in_channels = c * p.groups, p.out_channels = o * p.groups;
            if (runtime::groups_per_bundle(traits, Shape(p)) > 0) return Shape(p);
        }
    }
    return Shape(p);
}

Shape small_padded(const halconv_traits& traits) {
    Sketch sketch(traits);
    sketch.height += 4;
    sketch.width += 4;
    if (traits.accepts_padding != 0) sketch.pad_top = sketch.pad_left = sketch.pad_right = 1;
    return sketch.shape();
}

Shape everything_at_once(const halconv_traits& traits) {
    Sketch sketch(traits);
    sketch.batch = sketch.groups = 2;
    sketch.width = std::min(traits.tile_width, 256) + 1;
    sketch.height = traits.tile_height + 1;
    sketch.outputs = traits.tile_channels + 1;
    sketch.inputs = nearest(traits.group_inputs, traits.step_channels + 1);
    sketch.stride_y = nearest(traits.stride_y, 2);
    sketch.dilation_x = nearest(traits.dilation_x, 2);
    if (traits.accepts_padding != 0) sketch.pad_top = sketch.pad_left = sketch.pad_right = 1;
    sketch.bias = 1;
    if (traits.channels_last != 0) {
        sketch.batch = std::max(traits.tiles_per_block % 8, 1) + 1;
        if (traits.operation != HALCONV_WEIGHT_GRADIENT && traits.tiles_groups != 0)
            sketch.groups = std::exchange(sketch.outputs, sketch.inputs);
    }
    if (traits.operation == HALCONV_WEIGHT_GRADIENT) overhang_weight_tiles(sketch, traits);
    return sketch.shape();
}

Shape fullest_tiles(const halconv_traits& traits) {
    const auto largest = [](halconv_range range, int if_unbounded) {
        return range.max <= 128 ? range.max : nearest(range, if_unbounded);
    };
    Sketch sketch(traits);
    sketch.width = traits.tile_width + 1;
    sketch.height = traits.tile_height + 1;
    sketch.outputs = traits.tile_channels;
    sketch.inputs = nearest(traits.group_inputs, traits.step_channels + 1);
    if (traits.method == HALCONV_METHOD_FFT) {
        // Its tile counts squares, and each image has at least one.
        sketch.batch = traits.tile_width + 1;
        sketch.width = sketch.height = 2;
    }
    // PoCL runs a tensor core's sum as one chain, which drifts from `fast`'s promise if it is long.
    const bool shorter = traits.uses_tensor_cores != 0;
    sketch.filter_height = largest(traits.filter_height, shorter ? 3 : 11);
    sketch.filter_width = largest(traits.filter_width, shorter ? 5 : 19);
    sketch.stride_y = largest(traits.stride_y, 2), sketch.stride_x = largest(traits.stride_x, 3);
    sketch.dilation_y = largest(traits.dilation_y, 3),
    sketch.dilation_x = largest(traits.dilation_x, 2);
    if (traits.operation == HALCONV_WEIGHT_GRADIENT) overhang_weight_tiles(sketch, traits);
    return sketch.shape();
}

std::vector<Shape> awkward_shapes(const halconv_traits& traits) {
    const Sketch base(traits);
    Variations vary{base};
    std::vector<Shape>& shapes = vary.shapes;
    if (traits.operation == HALCONV_WEIGHT_GRADIENT) {
        vary_weight_gradient_sizes(vary, traits);
    } else {
        vary_forward_sizes(vary, traits);
    }
    vary(&Sketch::outputs, around(traits.tile_channels));
    if (traits.operation == HALCONV_INPUT_GRADIENT)  // Its tiles are of the layer's inputs.
        vary(&Sketch::inputs, within(traits.group_inputs, around(traits.tile_channels)));
    vary(&Sketch::stride_x, within(traits.stride_x, {2, 3, 7}));
    vary(&Sketch::stride_y, within(traits.stride_y, {2, 3, 7}));
    vary(&Sketch::dilation_x, within(traits.dilation_x, {2, 5}));
    vary(&Sketch::dilation_y, within(traits.dilation_y, {2, 5}));
    if (traits.accepts_padding != 0) {
        for (const auto side :
             {&Sketch::pad_top, &Sketch::pad_bottom, &Sketch::pad_left, &Sketch::pad_right}) {
            vary(side, {1, std::max(base.filter_height, base.filter_width) + 2});
        }
    }
    vary(&Sketch::batch, {2, 5});
    vary(&Sketch::groups, traits.tiles_groups != 0 ? around(traits.tile_channels) : std::set{2, 3});
    vary(&Sketch::bias, {1});
    vary(&Sketch::clamp, {1});
    vary(&Sketch::channels_last, {0, 1});
    if (runtime::fills_vectors(traits)) {  // Whole vectors, which need no copies.
        Sketch in_place = base;
        in_place.inputs = 3 * traits.channel_lanes, in_place.outputs = 5 * traits.channel_lanes;
        in_place.batch = 3, in_place.width = 11, in_place.pad_top = in_place.pad_left = 1;
        shapes.push_back(in_place.shape());
    }
    if (traits.operation == HALCONV_INPUT_GRADIENT) add_strides(shapes, traits);
    const bool widens = traits.type == HALCONV_FLOAT32 && traits.numerics != HALCONV_TF32 &&
                        traits.channels_last == 0;
    if (widens || traits.type == HALCONV_FLOAT16)
        vary(&Sketch::type, {HALCONV_FLOAT16, HALCONV_BFLOAT16});

    // A kernel for 16-bit tensors has separate code for each type.
    if (traits.type == HALCONV_FLOAT16) {
        for (size_t i = 0; i < shapes.size(); i += 2) shapes[i].type = HALCONV_BFLOAT16;
    }
    if (traits.method == HALCONV_METHOD_FFT) add_phases(shapes, traits);
    if (traits.draws_borders != 0) add_borders(shapes, traits);

    // The shortest sums are where a compiler is most tempted to reorder.
    Sketch shortest = base;
    shortest.inputs = traits.group_inputs.min;
    shortest.filter_height = traits.filter_height.min;
    shortest.filter_width = traits.filter_width.min;
    shortest.width = shortest.height = 17;
    shortest.bias = 1;
    shapes.push_back(shortest.shape());
    // A kernel may lay its threads across images that are too small to fill a warp.
    Sketch tiny = base;
    tiny.batch = tiny.outputs = traits.splits_transforms != 0 ? 3 : 19;  // Their squares are huge.
    tiny.width = 2;
    tiny.bias = tiny.clamp = 1;
    shapes.push_back(tiny.shape());
    shapes.push_back(everything_at_once(traits));
    shapes.push_back(fullest_tiles(traits));
    if (traits.operation == HALCONV_FORWARD) add_gradients(shapes, traits);
    return shapes;
}

std::string sweep(const Testbed& testbed, const runtime::Kernel& kernel,
                  const std::vector<Shape>& shapes) {
    for (const Shape& shape : shapes) {
        if (kernel.has_epilogue() && shape.operation != HALCONV_FORWARD) continue;
        // The data is finite. Were an FFT to give a NaN, fixing it up would hide that fault.
        const runtime::Plan plan = make_plan(testbed, shape,
                                             {.numerics = HALCONV_TF32,
                                              .kernel = kernel.name(),
                                              .kernels = {kernel},
                                              .fixes_up = false});
        std::string fault = Workload(testbed, shape).check(plan);
        // A plan gets around a failed bounds check by slicing, at a great cost in time.
        const runtime::PlanOptions unlimited{HALCONV_TF32, kernel.name(), SIZE_MAX, {kernel}};
        if (fault.empty() && plan.slices() > 1 && make_plan(testbed, shape, unlimited).slices() > 1)
            fault = "the schedule fails Halide's bounds checks unless the problem is cut up";
        if (!fault.empty()) return "on " + runtime::to_string(shape) + ", " + fault;
    }
    return {};
}

}  // namespace halconv::harness
