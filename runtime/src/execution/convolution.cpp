#include "execution/convolution.hpp"

#include <map>
#include <utility>

#include "error.hpp"
#include "planning/squares.hpp"

namespace halconv::runtime {

namespace {

char* take(char*& next, size_t bytes) { return std::exchange(next, next + bytes); }

Layouts with_a_copied_weight(const Shape& shape) {
    Layouts layouts(shape);
    layouts.weight.dense = false;
    return layouts;
}

/// Decides, with room in the workspace for whatever follows an FFT.
Decision decide_with_fix_ups(const Shape& shape, const Layouts& layouts, const Device& device,
                             const PlanOptions& options) {
    std::map<const halconv_kernel*, FixUp> chosen;  // Slicing makes many dry runs of each kernel.
    const DryRun dry_run = [&](const Kernel& kernel, const Shape& slice) {
        Scratch scratch = takes_phases(kernel.traits) ? phased_scratch(device, kernel, slice)
                                                      : scratch_needed(device, kernel, slice);
        if (!needs_fix_up(kernel.traits, options.rtol)) return scratch;
        if (!chosen.contains(kernel.descriptor)) {
            chosen.emplace(kernel.descriptor,
                           choose_fix_up(kernel.traits, shape, device.info, options.rtol));
        }
        const Fixer fixer(device, kernel, chosen.at(kernel.descriptor), options.rtol);
        scratch.others = std::max(scratch.others, fixer.scratch_size(slice));
        return scratch;
    };
    return decide({shape, layouts, device.info, dry_run}, options);
}

}  // namespace

Convolution::Convolution(const Shape& shape, const Device& device, const PlanOptions& options)
    : Convolution(shape, Layouts(shape), device, options) {}

Convolution::Convolution(const PhasePart& part, const Device& device, const PlanOptions& options)
    : Convolution(part.shape, with_a_copied_weight(part.shape), device, options) {
    part_ = part;
    flipper_ = load_helper(device, HALCONV_ROLE_FLIP);
}

Convolution::Convolution(const Shape& shape, const Layouts& layouts, const Device& device,
                         const PlanOptions& options)
    : device_(&device),
      decision_(decide_with_fix_ups(shape, layouts, device, options)),
      convolver_{kernel(), device.load(*kernel().descriptor)},
      repacker_(load_helper(device, HALCONV_ROLE_REPACK)),
      kernel_clamps_(kernel().traits.clamps != 0) {
    if (takes_phases(kernel().traits)) phased_.emplace(device);
    if (shape.border) extender_ = load_helper(device, HALCONV_ROLE_EXTEND);
    if (const int64_t segments = decision_.shape.segments.count; segments > 1) {
        // A GPU's last adder has several threads for each weight.
        const bool many = segments > int64_t{2} * HALCONV_BUNDLE_SIZE;
        adder_ = load_helper(device, HALCONV_ROLE_ADD_SEGMENTS, many);
    }
    if (options.fixes_up && shape.has_arithmetic() && needs_fix_up(kernel().traits, options.rtol)) {
        const FixUp fix_up = choose_fix_up(kernel().traits, shape, device.info, options.rtol);
        fixer_.emplace(device, kernel(), fix_up, options.rtol).load();
        // The guard doubts small outputs, and would recompute all that a ReLU has made zero.
        if (fix_up.guard) kernel_clamps_ = false;
        decision_.reason +=
            text("; fixed up by ", fix_up.guard ? text(fix_up.guard->name(), " and ") : "",
                 fix_up.tiles.name());
    }
}

template <typename Visitor>
void Convolution::for_each_channel_slice(Visitor visit) const {
    for (Box start; start.groups < shape().groups; start.groups += slicing().size.groups) {
        for (start.outputs = 0; start.outputs < shape().group_outputs();
             start.outputs += slicing().size.outputs) {
            visit(start);
        }
    }
}

size_t Convolution::prepared_size() const {
    return align_up(decision_.layouts.weight.dense_bytes()) +
           slicing().channel_slices(shape()) * slicing().scratch.weights;
}

void Convolution::prepare(const float* weight, char* prepared, void* stream) const {
    auto* const copy =
        reinterpret_cast<float*>(take(prepared, align_up(decision_.layouts.weight.dense_bytes())));
    copy_weight(weight, copy, stream);
    for_each_channel_slice([&](const Box& start) {
        const Slice slice(shape(), decision_.layouts, start, slicing().size);
        run_kernel(slice.shape, {.weight = copy + slice.weight_offset},
                   {.of_weights = true,
                    .weights_room = take(prepared, slicing().scratch.weights),
                    .room = slicing().scratch},
                   stream);
    });
}

const float* Convolution::densify(const float* source, const Layout& layout, char* room,
                                  void* stream) const {
    if (layout.dense) return source;
    auto* const copy = reinterpret_cast<float*>(room);
    if (layout.border && extender_) {
        extend(*device_, *extender_, source, layout, copy, stream);
    } else {
        repack(*device_, repacker_, source, layout, copy, layout.packed(), stream);
    }
    return copy;
}

void Convolution::copy_weight(const float* weight, float* copy, void* stream) const {
    if (part_ && flipper_) return flip(*device_, *flipper_, *part_, weight, copy, stream);
    const Layout& layout = decision_.layouts.weight;
    repack(*device_, repacker_, weight, layout, copy, layout.packed(), stream);
}

void Convolution::run(Tensors tensors, char* prepared, char* workspace, void* stream,
                      int64_t images) const {
    const Layouts& layouts = decision_.layouts;
    Shape whole = shape();
    if (images > 0) whole.batch = images;

    char* const weight_room = prepared != nullptr
                                  ? take(prepared, align_up(layouts.weight.dense_bytes()))
                                  : take(workspace, slicing().weight);
    // A weight gradient's second operand is as large as its first, so it too is copied in slices.
    const bool slices_weight = whole.is_weight_gradient();
    if (prepared != nullptr || !(layouts.weight.dense || slices_weight)) {
        auto* const copy = reinterpret_cast<float*>(weight_room);
        if (prepared == nullptr) copy_weight(tensors.weight, copy, stream);
        tensors.weight = copy;
    }
    const float* const bias =
        densify(tensors.bias, layouts.bias, take(workspace, slicing().bias), stream);
    char* const input_room = take(workspace, slicing().input);
    auto* const output_room = reinterpret_cast<float*>(take(workspace, slicing().output));
    char* const partial_sums = take(workspace, slicing().partial_sums);
    Stages stages{.others = true,
                  .others_room = take(workspace, slicing().scratch.others),
                  .room = slicing().scratch};

    for_each_channel_slice([&](Box start) {
        stages.of_weights = prepared == nullptr;
        stages.weights_room =
            prepared == nullptr ? workspace : take(prepared, slicing().scratch.weights);
        const float* weight = nullptr;
        for (; start.images < whole_box(whole).images; start.images += slicing().size.images) {
            for (start.rows = 0; start.rows < whole.output_height;
                 start.rows += slicing().size.rows) {
                const Slice slice(whole, layouts, start, slicing().size);
                if (weight == nullptr) {
                    weight = tensors.weight + slice.weight_offset;
                    if (slices_weight) weight = densify(weight, slice.weight, weight_room, stream);
                }
                float* const output = tensors.output + slice.output_offset;
                run_slice(
                    slice.shape,
                    {densify(tensors.input + slice.input_offset, slice.input, input_room, stream),
                     weight, bias != nullptr ? bias + slice.first_channel : nullptr,
                     slice.output.dense ? output : output_room},
                    stages, partial_sums, stream);
                stages.of_weights = false;  // The other slices of these channels use the same.
                if (slice.output.dense) continue;
                repack(*device_, repacker_, output_room, slice.output.packed(), output,
                       slice.output, stream);
            }
        }
    });
}

const float* Convolution::run_kernel(const Shape& slice, const Tensors& tensors,
                                     const Stages& stages, void* stream) const {
    if (phased_) return phased_->run(convolver_, slice, tensors, stages, stream);
    convolve(*device_, convolver_, slice, tensors, stages, stream);
    return tensors.output;
}

void Convolution::run_slice(Shape slice, Tensors tensors, const Stages& stages, char* partial_sums,
                            void* stream) const {
    float* const output = tensors.output;
    const Bounds bounds = slice.bounds();
    const bool clamps_later = !kernel_clamps_ && std::exchange(slice.has_clamp, 0) != 0;
    if (adder_) tensors.output = reinterpret_cast<float*>(partial_sums);
    const float* const computed = run_kernel(slice, tensors, stages, stream);
    if (adder_) add_segments(*device_, *adder_, slice, tensors.output, output, stream);
    if (fixer_)
        fixer_->run(slice, tensors, computed, static_cast<char*>(stages.others_room),
                    stages.room.others, stream);
    if (!clamps_later) return;
    const Layout dense("output", slice.output_extents());
    repack(*device_, repacker_, output, dense, output, dense, stream, Repacking::clamp, bounds);
}

}  // namespace halconv::runtime
