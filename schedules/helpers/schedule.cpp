#include "halconv/schedule.hpp"

#include <algorithm>
#include <set>

namespace halconv {

namespace {

Border border_for(const Recipe& recipe) {
    return recipe.runs_on_gpu() ? Border::branched : Border::masked;
}

void never_partition(Conv2d& conv) {
    for (Halide::Func stage :
         {conv.padded, conv.patch, conv.weights, conv.filter, conv.sum, conv.result, conv.output}) {
        if (stage.defined()) stage.never_partition_all();
    }
    conv.sum.update().never_partition_all();
}

bool is_root(const Halide::Internal::Function& func) {
    Halide::LoopLevel level = Halide::LoopLevel::inlined();
    level.set(func.schedule().compute_level());
    return level.lock().is_root();
}

/// Whether a Func's own loops load the input. They do not if a root Func comes between the two.
bool loads(const Halide::Internal::Function& func, const Halide::Func& padded,
           std::set<std::string>& visited) {
    if (func.same_as(padded.function())) return true;
    return std::ranges::any_of(Halide::Internal::find_direct_calls(func), [&](const auto& called) {
        return !is_root(called.second) && visited.insert(called.first).second &&
               loads(called.second, padded, visited);
    });
}

/// Gives padding with zeros a copy of its own of each stage that loads the input, so that it does
/// not pay for the other modes.
void specialize_for_zeros(const Conv2d& conv) {
    for (const auto& [name, func] : Halide::Internal::build_environment({conv.output.function()})) {
        std::set<std::string> visited;
        if ((!is_root(func) && name != conv.output.name()) || !loads(func, conv.padded, visited))
            continue;
        Halide::Func root(func);
        (root.has_update_definition() ? root.update() : Halide::Stage(root))
            .specialize(conv.padding_mode == HALCONV_PAD_ZEROS);
    }
}

template <typename Algorithm>
Recipe::Program scheduled(const ScheduleOf<Algorithm>& schedule, Algorithm& conv) {
    const Halide::Func output = conv.output;
    schedule.schedule(conv);
    if (!conv.output.function().same_as(output.function())) {
        throw std::runtime_error(
            "a schedule must not replace conv.output, because plans would take its kernel for a "
            "plain convolution. Write the new stage as an epilogue, and pass that with --epilogue");
    }
    if constexpr (std::is_base_of_v<Conv2d, Algorithm>) {
        if (conv.accepts.borders) specialize_for_zeros(conv);
    }
    return {conv.output, conv.arguments()};
}

}  // namespace

template <>
Traits DirectSchedule::defaults() const {
    return {.operation = HALCONV_FORWARD, .method = HALCONV_METHOD_DIRECT, .clamps = true};
}

template <>
Recipe::Program DirectSchedule::program(const Traits& traits) const {
    Conv2d conv(traits.accepts, traits.index_space, border_for(*this), traits.channel_multiple,
                linked_epilogue(), traits.step.columns);
    if (runs_on_gpu()) never_partition(conv);
    return scheduled(*this, conv);
}

template <>
Traits ScheduleOf<InputGradient>::defaults() const {
    return {.accepts = {.channels_last = true},
            .operation = HALCONV_INPUT_GRADIENT,
            .method = HALCONV_METHOD_DIRECT,
            .clamps = true};
}

template <>
Recipe::Program ScheduleOf<InputGradient>::program(const Traits& traits) const {
    const Accepts& accepts = traits.accepts;
    const bool is_depthwise = accepts.group_inputs.max == 1 && accepts.most_group_outputs == 1;
    const bool is_fixed =
        accepts.stride_x.min == accepts.stride_x.max &&
        accepts.stride_y.min == accepts.stride_y.max &&
        std::max(accepts.dilation_x.max, accepts.dilation_y.max) == 1 &&
        std::max(accepts.filter_width.max, accepts.filter_height.max) < Sizes::unbounded;
    require(accepts.channels_last &&
                (traits.index_space == IndexSpace::im2col
                     ? accepts.dense_weight
                     : traits.index_space == IndexSpace::windowed && is_depthwise && is_fixed),
            "an input gradient is channels-last. It is in the im2col space with dense_weight, or "
            "windowed and depthwise with one stride, a largest filter and no dilation");
    InputGradient conv(accepts, traits.index_space, traits.step.columns);
    never_partition(conv);
    return scheduled(*this, conv);
}

template <>
Traits WeightSchedule::defaults() const {
    return {.operation = HALCONV_WEIGHT_GRADIENT, .method = HALCONV_METHOD_DIRECT};
}

template <>
Recipe::Program WeightSchedule::program(const Traits& traits) const {
    require(
        traits.index_space != IndexSpace::flat_batch && traits.index_space != IndexSpace::folded,
        "a weight gradient has no batch to fold: use IndexSpace::flat");
    require(traits.index_space != IndexSpace::clipped, "the clipped space is for the forward sum");
    require(traits.converts_to == HALCONV_FLOAT32 || (traits.index_space == IndexSpace::im2col &&
                                                      !traits.accepts.types.element.is_float()),
            "only the im2col space on 16-bit tensors can round a weight gradient");
    WeightGradient conv(traits.accepts, traits.index_space, border_for(*this), traits.step.columns,
                        traits.step.rows, traits.converts_to == HALCONV_FLOAT16);
    if (runs_on_gpu()) never_partition(conv);
    return scheduled(*this, conv);
}

template <>
Traits FftSchedule::defaults() const {
    const Sizes one = Sizes::exactly(1);
    return {.numerics = Numerics::fast,
            .accepts = {.stride_y = one, .stride_x = one, .dilation_y = one, .dilation_x = one},
            .operation = HALCONV_FORWARD,
            .method = HALCONV_METHOD_FFT,
            .needs_fix_up = true,
            .clamps = true};
}

template <>
Recipe::Program FftSchedule::program(const Traits& traits) const {
    require(traits.factoring.size > 0, "an FFT schedule must set traits.factoring");
    Conv2dFft conv(traits.accepts, traits.factoring, border_for(*this));
    return scheduled(*this, conv);
}

template <>
Traits SeparableSchedule::defaults() const {
    const Sizes one = Sizes::exactly(1);
    return {.accepts = {.stride_y = one,
                        .stride_x = one,
                        .dilation_y = one,
                        .dilation_x = one,
                        .group_inputs = one,
                        .borders = true},
            .operation = HALCONV_FORWARD,
            .method = HALCONV_METHOD_SEPARABLE,
            .clamps = true};
}

template <>
Recipe::Program SeparableSchedule::program(const Traits& traits) const {
    Separable filter(traits.accepts, border_for(*this), traits.split_terms);
    return scheduled(*this, filter);
}

void bound_to(Halide::Func func, const std::vector<Extent>& box) {
    std::vector<Halide::Var> storage_order;
    for (const Extent& extent : box) {
        func.bound_extent(extent.axis, extent.size);
        storage_order.push_back(extent.axis);
    }
    for (const Halide::Var& axis : func.args()) {
        if (std::ranges::any_of(box,
                                [&](const Extent& extent) { return extent.axis.same_as(axis); }))
            continue;
        func.bound_extent(axis, 1);
        storage_order.push_back(axis);
    }
    func.reorder_storage(storage_order);
}

void read_through(const Halide::Func& consumer, const Halide::Func& source,
                  const Halide::Func& view) {
    consumer.function().substitute_calls(source.function(), view.function());
}

}  // namespace halconv
