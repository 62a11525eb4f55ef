#include "execution/phased_fft.hpp"

#include <utility>

#include "error.hpp"
#include "planning/squares.hpp"

namespace halconv::runtime {

namespace {

size_t room_for(const Extents& extents) { return align_up(element_count(extents) * sizeof(float)); }

float* take(void*& room, size_t& left, const Extents& extents) {
    left -= room_for(extents);
    return static_cast<float*>(std::exchange(room, static_cast<char*>(room) + room_for(extents)));
}

SplitAxis pixels_of(const PolyphaseAxis& axis, int64_t pad) {
    return {.spacing = axis.spacing,
            .pad = pad,
            .channel_phases = axis.tap_phases,
            .channel_step = axis.dilation,
            .image_phases = axis.output_phases,
            .image_step = axis.stride};
}

SplitAxis taps_of(const PolyphaseAxis& axis) {
    return {.spacing = axis.tap_phases,
            .channel_phases = axis.tap_phases,
            .channel_step = 1,
            .image_phases = 1};
}

}  // namespace

Scratch phased_scratch(const Device& device, const Kernel& fft, const Shape& shape) {
    const Polyphase phases = phases_for(fft.traits, shape);
    if (!phases.fits()) unsupported("its phases would have more than ", max_elements, " elements");
    Scratch scratch = scratch_needed(device, fft, phases.shape);
    if (phases.new_weight) scratch.weights += room_for(phases.shape.w_extents());
    if (phases.new_input) scratch.others += room_for(phases.shape.x_extents());
    if (phases.new_output) scratch.others += room_for(phases.shape.y_extents());
    return scratch;
}

PhasedFft::PhasedFft(const Device& device)
    : device_(device),
      splitter_(load_helper(device, HALCONV_ROLE_SPLIT_PHASES)),
      joiner_(load_helper(device, HALCONV_ROLE_JOIN_PHASES)) {}

const float* PhasedFft::run(const LoadedKernel& fft, const Shape& shape, const Tensors& tensors,
                            Stages stages, void* stream) const {
    const Polyphase phases = phases_for(fft.kernel.traits, shape);
    const Shape& plain = phases.shape;
    Tensors own = tensors;
    if (phases.new_weight) {
        float* const weight = take(stages.weights_room, stages.room.weights, plain.w_extents());
        if (stages.of_weights) {
            split_phases(device_, splitter_, tensors.weight, shape.w_extents(), weight,
                         plain.w_extents(), taps_of(phases.down), taps_of(phases.across), stream);
        }
        own.weight = weight;
    }
    if (phases.new_input && stages.others) {
        float* const input = take(stages.others_room, stages.room.others, plain.x_extents());
        split_phases(device_, splitter_, tensors.input, shape.x_extents(), input, plain.x_extents(),
                     pixels_of(phases.down, shape.pad_top),
                     pixels_of(phases.across, shape.pad_left), stream);
        own.input = input;
    }
    const bool joins = phases.new_output && stages.others;
    if (joins) own.output = take(stages.others_room, stages.room.others, plain.y_extents());
    convolve(device_, fft, plain, own, stages, stream);
    if (joins) join_phases(device_, joiner_, phases, own.output, tensors.output, shape, stream);
    return own.output;
}

}  // namespace halconv::runtime
