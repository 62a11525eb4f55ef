// The steps above the forward convolutions that compute an input gradient:
//
//     Slices                of images, so that what the next two hold fits the workspace
//       Buffered            float32 copies of 16-bit tensors, for the next two
//       FoldBorder          if the padding repeats pixels
//         GradientPhases    if there is a stride; or else Restate
//           Buffered        the flipped weight, for each convolution
//             ExchangeOperands    if the output gradient is smaller than the filter, on a CPU
//
// Channels-last kernels need none of those. Forward ones are the children of one PixelPhases, and a
// kernel of the input gradient itself is launched like any other.
#include <algorithm>
#include <exception>

#include "error.hpp"
#include "planning/adapt.hpp"
#include "planning/decision.hpp"
#include "planning/operations.hpp"
#include "problem/border.hpp"
#include "problem/pixel_phases.hpp"
#include "steps/buffered.hpp"
#include "steps/convert.hpp"
#include "steps/exchange_operands.hpp"
#include "steps/fold_border.hpp"
#include "steps/gradient_phases.hpp"
#include "steps/pixel_phases.hpp"
#include "steps/restate.hpp"

namespace halconv::runtime {

namespace {

/// For a convolution whose weight is a copy. One with few outputs has an image of few pixels here.
Decision decide_either_way(const Job& job, const Planning& planning) {
    Decision best = decide(job, planning);
    const std::optional<Job> exchanged = with_operands_exchanged(job);
    if (!exchanged || planning.device.info.gpu || !planning.options.kernel.empty()) return best;
    const Planning holding = planning.holding(exchanged->output.bytes());
    try {
        Decision other = decide(*exchanged, holding);
        other.tree = exchange_operands(planning.device, job, *exchanged, std::move(other.tree),
                                       decide(job, holding).tree);
        const size_t limit = planning.options.workspace_limit;
        const bool fits =
            limit == 0 || with_slack(planning.held + other.tree->scratch().workspace) <= limit;
        if (fits && other.tree->milliseconds() < best.tree->milliseconds()) return other;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it does not fit the workspace.
    }
    return best;
}

Decision decide_part(const Job& job, const Phases& phases, const PhasePart& part,
                     Planning planning) {
    const Device& device = planning.device;
    Job convolution = job.dense(part.shape);
    convolution.input = job.input;
    std::vector<Copy> copies;
    copies.push_back(
        {Which::weight, convolution.weight.bytes(), flip_taps(device, job.weight, phases, part)});
    if (!phases.strided) {
        convolution.bias = job.bias, convolution.output = job.output;
    } else if (part.shape.has_bias != 0) {  // Each phase of a channel gets that channel's bias.
        const Layout spread({job.shape.in_channels, part.rows.phases * part.columns.phases, 1, 1},
                            {job.bias.layout.strides[0]});
        const Tensor source = job.bias.with(spread);
        copies.push_back({Which::bias, source.bytes(), convert(device, {source, source.dense()})});
    }
    for (const Copy& copy : copies) planning.held += align_up(copy.bytes);
    Decision decision = decide_either_way(convolution, planning);
    decision.tree = buffered(std::move(copies), std::move(decision.tree));
    return decision;
}

/// The job's padding is zeros.
Decision decide_phases(const Job& job, const Planning& outer) {
    Phases phases(job.shape);
    if (!phases.strided) {
        Decision only = decide_part(job, phases, phases.parts.front(), outer);
        only.tree = std::make_unique<Restate>("as a forward convolution", std::move(only.tree));
        return only;
    }
    // The guard must see each sum with its bias, because the two may cancel. A long sum gets its
    // bias before it is rounded.
    for (PhasePart& part : phases.parts)
        part.shape.has_bias =
            outer.options.rtol > 0 || job.shape.long_sums != 0 ? job.shape.has_bias : 0;

    // A kernel that is named must take the main convolution. The others are left to the plan,
    // within what that kernel promises.
    const Planning planning = outer.holding(GradientPhases::bytes_for(job, phases));
    Decision main = decide_part(job, phases, phases.parts[phases.main()], planning);
    const PlanOptions others =
        outer.options.kernel.empty()
            ? outer.options
            : with_layout(for_helper(outer.options, outer.device.info, main.tree->numerics()),
                          false);
    std::vector<StepPtr> children;
    children.reserve(phases.parts.size());
    for (size_t i = 0; i < phases.parts.size(); ++i) {
        children.push_back(i == phases.main() ? std::exchange(main.tree, nullptr)
                                              : decide_part(job, phases, phases.parts[i],
                                                            {outer.device, others, planning.held})
                                                    .tree);
    }
    main.tree = std::make_unique<GradientPhases>(outer.device, job, phases, std::move(children));
    return main;
}

/// Sums that are each within rtol may cancel when the fold adds them. So all pixels that have more
/// than one copy are computed again as `ordered` does it. They lie in four strips along the edges.
void add_ordered_strips(FoldBorder& fold, const Shape& image, const Job& padded,
                        const Planning& planning) {
    const PlanOptions ordered =
        with_layout(for_helper(planning.options, planning.device.info, HALCONV_ORDERED), false);
    const auto add_ends = [&](int axis, int64_t Shape::* size, int64_t Shape::* before,
                              int64_t Shape::* after) {
        const int64_t widest = std::max(image.*before, image.*after), whole = padded.shape.*size;
        if (widest == 0) return;
        const int64_t repeated = std::min(widest + 1, image.*size);  // The pixels at each end.
        const int64_t first_end = image.*before + repeated;
        const int64_t second_start = std::max(whole - image.*after - repeated, first_end);
        for (const auto& [start, end] :
             {std::pair<int64_t, int64_t>(0, first_end), std::pair(second_start, whole)}) {
            if (start == end) continue;
            // A strip is an image of its own, for which the rest of the padded image is padding.
            Shape strip = padded.shape;
            strip.*size = end - start, strip.*before = start, strip.*after = whole - end;
            Extents corner{};
            corner.at(axis) = start;
            fold.add(
                decide_phases(padded.part(strip), {planning.device, ordered, planning.held}).tree,
                padded.output.offset(corner));
        }
    };
    add_ends(2, &Shape::height, &Shape::pad_top, &Shape::pad_bottom);
    add_ends(3, &Shape::width, &Shape::pad_left, &Shape::pad_right);
}

Decision decide_fold(const Job& job, const Planning& outer) {
    if (!job.shape.repeats_pixels()) return decide_phases(job, outer);
    Job padded = job;
    padded.shape = over_padded_image(job.shape);
    padded.output = job.output.dense(padded.shape.x_extents());
    const Planning planning = outer.holding(padded.output.bytes());
    Decision decision = decide_phases(padded, planning);
    auto fold = std::make_unique<FoldBorder>(outer.device, job, padded.output);
    if (fold->add(std::move(decision.tree)).numerics() != HALCONV_ORDERED && outer.options.rtol > 0)
        add_ordered_strips(*fold, job.shape, padded, planning);
    decision.tree = std::move(fold);
    return decision;
}

bool takes_a_last_pass(const Shape& s) { return s.repeats_pixels() || s.stride_y * s.stride_x > 1; }

/// The last pass adds and clamps, so 16-bit results can be rounded only after it.
Decision decide_images(const Job& job, const Planning& outer) {
    Planning planning = outer;
    const Job wide = job.dense(job.shape);
    if (wide.output.type == job.output.type || !takes_a_last_pass(job.shape))
        return decide_fold(job, planning);
    std::vector<Copy> copies;
    for (const Which which : {Which::input, Which::bias, Which::output}) {
        if (which == Which::bias && job.shape.has_bias == 0) continue;
        const Conversion conversion = which == Which::output ? Conversion{wide.output, job.output}
                                                             : Conversion{job[which], wide[which]};
        copies.push_back({which, wide[which].bytes(), convert(planning.device, conversion)});
        planning.held += align_up(wide[which].bytes());
    }
    Job inner = wide;
    inner.weight = job.weight;
    Decision decision = decide_fold(inner, planning);
    decision.tree = buffered(std::move(copies), std::move(decision.tree));
    return decision;
}

Decision decide_batch(const Job& job, const Planning& planning) {
    const Shape &s = job.shape, padded = over_padded_image(s);
    if (!takes_a_last_pass(s)) return decide_images(job, planning);
    const Phases phases(padded);
    const int64_t image_size =
        (phases.strided ? phases.image_size : 0) +
        (s.repeats_pixels() ? padded.in_channels * padded.height * padded.width : 0);
    const int64_t widened =
        s.element_type() == s.working_type()
            ? 0
            : (element_count(s.x_extents()) + element_count(s.y_extents())) / s.batch;
    return decide_in_batches(job, planning, image_size + widened, decide_images);
}

Decision decide_with_copies(const Job& job, const Planning& planning) {
    Decision best = decide_batch(job, planning);
    const PlanOptions& options = planning.options;
    if (options.rtol == 0 || !job.shape.repeats_pixels() || !options.kernel.empty() ||
        best.tree->numerics() == HALCONV_ORDERED)
        return best;
    // The ranking has not seen the strips. Where they are much of the image, `ordered` is quicker.
    PlanOptions ordered = options;
    ordered.numerics = HALCONV_ORDERED, ordered.rtol = 0;
    try {
        Decision other = decide_batch(job, {planning.device, ordered, planning.held});
        if (other.tree->milliseconds() < best.tree->milliseconds()) return other;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no such kernel can run it.
    }
    return best;
}

/// Kernels are ranked on the padded image, so the ranking cannot see what kind of padding it has.
void check_in_place(int32_t operation, const Job& job, const PlanOptions& options) {
    if (const char* why =
            operation_refusal({{.operation = operation}, {.channels_last = 1}}, job.shape, 0))
        unsupported("the kernel ", options.kernel, " refuses it: ", why);
}

Decision decide_at_once(const Job& job, const Planning& planning) {
    check_in_place(HALCONV_INPUT_GRADIENT, job, planning.options);
    return decide(job, planning);
}

Decision decide_pixel_phases(const Job& job, const Planning& planning) {
    const PlanOptions& options = planning.options;
    check_in_place(HALCONV_FORWARD, job, options);
    const std::vector<Pieces> phases = pixel_phases(job);
    Decision main = decide(phases.front().job, planning);
    PlanOptions others = options;
    if (!options.kernel.empty()) {
        others =
            with_layout(for_helper(options, planning.device.info, main.tree->numerics()), true);
        others.kernels.push_back(main.verdicts.front().kernel);  // It need not be registered.
    }
    auto step = std::make_unique<PixelPhases>();
    step->add(std::move(main.tree), phases.front().first);
    for (const Pieces& each : std::span(phases).subspan(1)) {
        const Job& phase = each.job;
        const Planning helping{planning.device, others, planning.held};
        step->add(phase.shape.has_arithmetic()
                      ? decide(phase, helping).tree
                      : adapt(main.verdicts.front().kernel, phase, helping),
                  each.first);
    }
    main.tree = std::move(step);
    return main;
}

/// One way to compute the gradient, and the kernels that it is for.
struct Way {
    Decision (*decide)(const Job&, const Planning&);
    bool channels_last;
    int32_t operation;

    bool is_for(const Kernel& kernel) const {
        return (kernel.traits.channels_last != 0) == channels_last &&
               (kernel.traits.operation == HALCONV_INPUT_GRADIENT) ==
                   (operation == HALCONV_INPUT_GRADIENT);
    }
};

constexpr std::array ways{Way{decide_with_copies, false, HALCONV_FORWARD},
                          Way{decide_pixel_phases, true, HALCONV_FORWARD},
                          Way{decide_at_once, true, HALCONV_INPUT_GRADIENT}};

/// Scales the estimate of the way that uses this kernel, so that it compares fairly with the rest.
double handicap(const Kernel& kernel, const Job& job) {
    // Only the gradient's own kernels have costs that were fitted to whole gradients, so the other
    // ways have to win by a margin.
    if (kernel.traits.operation == HALCONV_INPUT_GRADIENT) return 0.96;
    // Estimates of GradientPhases tend to be high, while those of a PixelPhases that copies NCHW
    // tensors for each phase are about right.
    const bool copies_for_each_phase = kernel.traits.channels_last != 0 &&
                                       job.shape.stride_y * job.shape.stride_x > 1 &&
                                       job.output.layout.is_dense();
    return copies_for_each_phase ? 1.15 : 1;
}

}  // namespace

Decision decide_input_gradient(const Job& job, const Planning& planning) {
    const std::string& forced = planning.options.kernel;
    std::vector<Decision> decisions;
    std::vector<Verdict> refused;
    std::exception_ptr first_failure;
    for (const Way& way : ways) {
        PlanOptions options = planning.options;
        std::erase_if(options.kernels, [&](const Kernel& each) { return !way.is_for(each); });
        const bool is_forced = std::ranges::any_of(
            options.kernels, [&](const Kernel& each) { return each.answers_to(forced); });
        if (is_forced) return way.decide(job, {planning.device, options});
        try {
            decisions.push_back(way.decide(job, {planning.device, options}));
        } catch (const Error& error) {
            // None of this way's kernels can run the job, or its copies do not fit.
            if (!first_failure) first_failure = std::current_exception();
            for (Verdict& each : rank_kernels(options.kernels, job.shape, planning.device.info,
                                              options.numerics, options.rtol)) {
                if (each.accepted()) each.refusal = error.what();
                refused.push_back(std::move(each));
            }
        }
    }
    if (decisions.empty()) std::rethrow_exception(first_failure);
    std::ranges::stable_sort(decisions, {}, [&](const Decision& each) {
        return each.tree->milliseconds() * handicap(each.verdicts.front().kernel, job);
    });
    // Choice by timing takes the first few kernels, so each way's best one comes early.
    std::vector<Verdict>& all = decisions.front().verdicts;
    for (size_t i = 1; i < decisions.size(); ++i) {
        const std::vector<Verdict>& others = decisions[i].verdicts;
        all.insert(all.begin() + static_cast<std::ptrdiff_t>(i), others.front());
        all.insert(all.end(), others.begin() + 1, others.end());
    }
    all.insert(all.end(), refused.begin(), refused.end());
    std::ranges::stable_partition(all, &Verdict::accepted);
    return std::move(decisions.front());
}

}  // namespace halconv::runtime
