#include "planning/adapt.hpp"

#include "error.hpp"
#include "kernels/channels_last.hpp"
#include "kernels/squares.hpp"
#include "planning/fix_up.hpp"
#include "planning/methods.hpp"
#include "planning/slicing.hpp"
#include "problem/border.hpp"
#include "problem/exchange.hpp"
#include "steps/add_segments.hpp"
#include "steps/buffered.hpp"
#include "steps/convert.hpp"
#include "steps/launch.hpp"
#include "steps/mask.hpp"
#include "steps/polyphase.hpp"
#include "steps/restate.hpp"
#include "steps/slices.hpp"

namespace halconv::runtime {

namespace {

/// Makes the steps that run one slice.
class SlicePlanner {
public:
    /// The kernels that follow an FFT are chosen once, for the whole job.
    SlicePlanner(const Kernel& kernel, const Shape& whole, const Planning& planning)
        : kernel_(kernel),
          device_(planning.device),
          rtol_(planning.options.rtol),
          lists_wanted_(planning.options.lists_wanted) {
        if (lists_wanted_) {
            fix_up_ = {kernel,
                       choose_lists(over_padded_image(whole), device_.info, usual_mask_share)};
        } else if (planning.options.fixes_up && needs_fix_up(kernel.traits, rtol_))
            fix_up_ = choose_fix_up(kernel.traits, over_padded_image(whole), device_.info, rtol_);
    }

    /// A kernel writes whole tiles. So outputs that must be kept are kept away from it, and it
    /// writes to the workspace instead.
    StepPtr operator()(const Job& job) const {
        if (!job.mask) return with_copies(job);
        const bool keeps = job.shape.masking == HALCONV_MASK_KEEPS;
        Job inner = job;
        if (keeps) {
            const Extents& extents = job.output.extents();
            inner.output =
                job.output.with(kernel_.traits.channels_last != 0 ? Layout::channels_last(extents)
                                                                  : Layout(extents));
        }
        std::vector<Copy> copies;
        copies.push_back({Which::output, keeps ? inner.output.bytes() : 0,
                          apply_mask(device_, keeps ? Masking::copy : Masking::clear, *job.mask,
                                     inner.output, job.output)});
        return buffered(std::move(copies), with_copies(inner));
    }

private:
    /// Every kernel that reads the input must be able to.
    bool draws_the_border_of(const Shape& shape) const {
        const halconv_traits& traits = kernel_.traits;
        if (fix_up_ && (fix_up_->lists || fix_up_->tiles.traits.draws_borders == 0)) return false;
        if (traits.draws_borders == 0 || !shape.repeats_pixels()) return false;
        if (!takes_phases(traits)) return has_narrow_border(shape);
        const PlainPhases phases = phases_for(traits, shape);
        return !phases.new_input && has_narrow_border(phases.shape);
    }

    StepPtr with_copies(const Job& job) const {
        // The guard doubts small outputs, and would recompute all that a ReLU has made zero.
        const bool clamps_later =
            job.shape.has_clamp != 0 && (kernel_.traits.clamps == 0 || (fix_up_ && fix_up_->lists));
        const bool draws_border = draws_the_border_of(job.shape);
        Job taken = as_taken_by(kernel_.traits, job,
                                draws_border ? job.shape : over_padded_image(job.shape));
        if (clamps_later) taken.shape.has_clamp = 0;
        taken.shape.segments = segments_for(kernel_.traits, taken.shape, device_.info.processors);
        const bool has_segments = taken.shape.segments.count > 1;
        const bool adder_rounds =
            has_segments && AddSegments::rounds_to(job.output, taken.output, device_.info);
        StepPtr sums = has_segments
                           ? std::make_unique<AddSegments>(
                                 device_, taken, (adder_rounds ? job : taken).output, launch(taken))
                           : on_its_tensors(taken);

        const auto stays = [&](Which which) {
            return job[which].is_like(taken[which]) &&
                   starts_at_a_vector(kernel_.traits, job[which]);
        };
        std::vector<Copy> copies;
        const Border border = draws_border ? Border() : job.shape.border();
        if (border || !stays(Which::input)) {
            copies.push_back({Which::input, taken.input.bytes(),
                              convert(device_, {job.input, taken.input, border})});
        }
        if (kernel_.epilogue().reads_extra != 0 && !stays(Which::output)) {
            Conversion extra{job.output, taken.output};
            extra.source.name = extra.target.name = extra_name;
            copies.push_back({Which::extra, taken.output.bytes(), convert(device_, extra)});
        }
        if (taken.shape.groups < job.shape.groups) {
            copies.push_back(
                {Which::output, taken.output.bytes(),
                 take_diagonals(device_, taken.output, job.output, job.shape.group_outputs())});
        } else if (const bool in_place = adder_rounds || stays(Which::output);
                   clamps_later || !in_place) {
            const halconv_effect effect = clamps_later ? HALCONV_EFFECT_CLAMP : HALCONV_EFFECT_NONE;
            const Tensor wanted = taken.output.with(taken.output.layout.part(job.output.extents()));
            copies.push_back(
                {Which::output, in_place ? 0 : taken.output.bytes(),
                 convert(device_, {wanted, job.output, {}, effect, job.shape.bounds()})});
        }
        return buffered(std::move(copies), std::move(sums));
    }

    StepPtr launch(const Job& job) const {
        const Estimate price = estimate(kernel_.traits, job.shape, device_.info);
        return std::make_unique<Launch>(device_, kernel_, job, price.milliseconds);
    }

    StepPtr on_its_tensors(const Job& job) const {
        if (lists_wanted_ && fix_up_)
            return std::make_unique<FixUp>(device_, job, *fix_up_, launch(job)->milliseconds());
        StepPtr step;
        std::optional<size_t> phased_output;
        if (takes_phases(kernel_.traits) && phases_for(kernel_.traits, job.shape).copies()) {
            const PlainPhases phases = phases_for(kernel_.traits, job.shape);
            if (!phases.fits())
                unsupported("its phases would have more than ", max_elements, " elements");
            auto polyphase =
                std::make_unique<Polyphase>(device_, job, phases, launch(job.dense(phases.shape)));
            phased_output = polyphase->phased_output();
            step = std::move(polyphase);
        } else {
            step = launch(job);
        }
        if (!fix_up_) return step;
        const double threshold = rtol_ > 0 ? floor_over_rtol(kernel_.traits, job.shape, rtol_) : 0;
        return std::make_unique<FixUp>(device_, job, kernel_.traits, *fix_up_, threshold,
                                       std::move(step), phased_output);
    }

    const Kernel& kernel_;
    const Device& device_;
    double rtol_;
    bool lists_wanted_;
    std::optional<FixUpKernels> fix_up_;
};

std::optional<Copy> copy_of_weight(const halconv_traits& traits, const Job& job, Tensor taken,
                                   const Device& device) {
    constexpr int vector_bytes = 16;
    // A view gives the weight other extents, but leaves its dense elements in the same order.
    if (traits.channels_last == 0) taken = job.weight.dense().as(taken.type);
    const bool is_view = traits.dense_weight != 0 && job.own_group_stride;
    if (is_view && job.shape.groups > 1)
        return Copy{Which::weight, taken.bytes(), gather_groups(device, job)};
    const bool will_do = !is_view && job.weight.is_like(taken);
    if (will_do && (traits.dense_weight == 0 || job.shape.weight.alignment >= vector_bytes))
        return std::nullopt;
    return Copy{Which::weight, taken.bytes(), convert(device, {job.weight, taken}),
                will_do ? vector_bytes : 0U};
}

/// A sum of no terms is its bias, or zero. No kernel is needed.
StepPtr empty_sums(const Job& job, const Device& device) {
    if (element_count(job.output.extents()) == 0)
        return std::make_unique<Slices>(Axis::images, 1, Slices::Weights::shared);
    const bool has_bias = job.shape.has_bias != 0;
    const Tensor& source = has_bias ? job.bias : job.output;
    const Layout spread(job.output.extents(), {0, has_bias ? job.bias.layout.strides[0] : 0});
    const halconv_effect effect = has_bias ? HALCONV_EFFECT_ADD_TO_ZERO : HALCONV_EFFECT_ZERO;
    return std::make_unique<Restate>(
        "as its bias alone",
        convert(device, {source.with(spread), job.output, {}, effect, job.shape.bounds()}),
        has_bias ? Which::bias : Which::output);
}

}  // namespace

StepPtr adapt(const Kernel& kernel, const Job& job, const Planning& planning) {
    const Device& device = planning.device;
    if (!job.shape.has_arithmetic()) return empty_sums(job, device);
    if (kernel.traits.type == HALCONV_FLOAT16 &&
        std::max(size_of(job.input.type), size_of(job.output.type)) > 2)
        unsupported("it takes 16-bit tensors, and this step of the plan has wider ones");
    if (kernel.traits.operation != job.shape.operation) {
        return std::make_unique<Restate>("with the batch and the channels exchanged",
                                         adapt(kernel, exchanged(job), planning));
    }

    // All slices of a forward problem take their weights and biases from one dense copy of each.
    Job inner = job;
    std::vector<Copy> copies;
    if (!job.shape.is_weight_gradient()) {
        const Job taken = as_taken_by(kernel.traits, job, job.shape);
        inner.weight = taken.weight, inner.bias = taken.bias;
        inner.own_group_stride = taken.own_group_stride;
        if (std::optional<Copy> copy = copy_of_weight(kernel.traits, job, taken.weight, device))
            copies.push_back(std::move(*copy));
        if (job.shape.has_bias != 0 && !job.bias.is_like(taken.bias))
            copies.push_back(
                {Which::bias, taken.bias.bytes(), convert(device, {job.bias, taken.bias})});
    }
    size_t held = planning.held;
    for (const Copy& copy : copies) held += align_up(copy.bytes);
    StepPtr sums = slice_to_fit(inner, {device, planning.options, held}, kernel.traits,
                                SlicePlanner(kernel, job.shape, planning));
    if (sums->slices() > 1 && kernel.epilogue().reads_coordinates != 0)
        unsupported(
            "its epilogue reads the output's coordinates, and so large a problem would go in "
            "slices");
    return buffered(std::move(copies), std::move(sums));
}

}  // namespace halconv::runtime
