// A separable filter takes one kernel that makes both passes, or else two ordinary convolutions.
#include <algorithm>

#include "error.hpp"
#include "planning/decision.hpp"
#include "steps/two_passes.hpp"

namespace halconv::runtime {

namespace {

Decision decide_two_passes(const Job& job, const Planning& outer) {
    const auto [output_step, input_step, row_step, tap_step] = job.weight.layout.strides;
    Job across = job, down = job;
    Shape &first = across.shape, &second = down.shape;
    first.separable = second.separable = 0;
    first.filter_height = first.stride_y = first.dilation_y = 1;
    first.pad_top = first.pad_bottom = first.has_bias = first.has_clamp = 0;
    first.output_height = first.height;
    across.weight.layout = job.weight.layout.part(first.w_extents());
    across.output = job.dense(first).output;

    second.filter_width = second.stride_x = second.dilation_x = 1;
    second.pad_left = second.pad_right = 0;
    second.width = second.output_width;
    second.in_channels = second.groups = second.out_channels;
    down.weight.layout = {second.w_extents(), {output_step, input_step, tap_step, 0}};
    down.input = across.output;
    down.input.name = job.input.name;
    across.check_spans();

    const Planning planning = outer.holding(across.output.bytes());
    Decision rows = decide(across, planning), columns = decide(down, planning);
    StepPtr tree =
        std::make_unique<TwoPasses>(across.output, job.weight.offset({0, 0, 0, first.filter_width}),
                                    std::move(rows.tree), std::move(columns.tree));
    Decision& main = first.flops() >= second.flops() ? rows : columns;
    return {std::move(tree), std::move(main.verdicts),
            text(main.reason, ", for the pass along the ", &main == &rows ? "rows" : "columns")};
}

Decision decide_batches(const Job& job, const Planning& planning) {
    PlanOptions options = with_layout(planning.options, false);
    // Sums that are each within rtol may cancel in the second pass. Long sums ask for an error that
    // follows each output's own terms, which an FFT's does not.
    if (options.rtol > 0 || job.shape.long_sums != 0)
        options.numerics = HALCONV_ORDERED, options.rtol = 0;
    const Shape& s = job.shape;
    return decide_in_batches(job, {planning.device, options},
                             s.out_channels * s.height * s.output_width, decide_two_passes);
}

}  // namespace

Decision decide_separable(const Job& job, const Planning& planning) {
    if (job.shape.group_inputs() != 1)
        invalid("a separable filter needs one input channel in each group: set groups to ",
                job.shape.in_channels);
    std::optional<Decision> fused;
    try {
        fused = decide(job, planning);
    } catch (const Error&) {
        const auto is_forced = [&](const Kernel& each) {
            return each.traits.method == HALCONV_METHOD_SEPARABLE &&
                   each.answers_to(planning.options.kernel);
        };
        if (std::ranges::any_of(planning.options.kernels, is_forced)) throw;
        return decide_batches(job, planning);
    }
    try {
        Decision apart = decide_batches(job, planning);
        // A CPU's estimates leave out that the image between the passes falls out of its caches.
        const double handicap = planning.device.info.gpu ? 1 : 2;
        if (handicap * apart.tree->milliseconds() < fused->tree->milliseconds()) return apart;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its image may not fit the workspace.
    }
    return std::move(*fused);
}

}  // namespace halconv::runtime
