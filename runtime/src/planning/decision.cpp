#include "planning/decision.hpp"

#include <algorithm>

#include "error.hpp"
#include "planning/operations.hpp"
#include "problem/views.hpp"

namespace halconv::runtime {

namespace {

std::vector<Verdict> only_named(std::vector<Verdict> verdicts, const PlanOptions& options,
                                const DeviceInfo& device) {
    const std::string& name = options.kernel;
    std::erase_if(verdicts,
                  [&](const Verdict& verdict) { return !verdict.kernel.answers_to(name); });
    if (verdicts.empty()) {
        const bool elsewhere = std::ranges::any_of(
            options.kernels, [&](const Kernel& kernel) { return kernel.answers_to(name); });
        invalid("there is no ", device.gpu ? "CUDA" : "CPU", " kernel named '", name, "'",
                elsewhere ? ", which is for the other kind of device" : "",
                "; `halconv kernels --device ", device.gpu ? "cuda" : "cpu", "` lists them");
    }
    return verdicts;
}

Job as_given_to(const Kernel& kernel, const Job& job) {
    if (kernel.traits.operation == job.shape.operation) return job;
    const Shape shape = runtime::as_given_to(kernel.traits.operation, job.shape);
    const Layouts layouts(shape);
    layouts.check_spans(shape);
    return {shape, layouts, job.device, job.dry_run};
}

/// The default limit is only an aim, and leaves room for a dense copy of the weight.
Slicing slice_for(const Kernel& kernel, const Job& job, const PlanOptions& options) {
    const size_t limit = options.workspace_limit, reserved = options.reserved_bytes;
    const Layout& weight = job.layouts.weight;
    const size_t weight_copy =
        weight.dense || job.shape.is_weight_gradient() ? 0 : weight.dense_bytes();
    const Slicing slicing = slice_within(
        limit != 0 ? limit - std::min(reserved, limit) : default_workspace_limit + weight_copy,
        kernel, job);
    if (limit != 0 && reserved + slicing.workspace_size() > limit) {
        unsupported("it needs a workspace of ", reserved + slicing.workspace_size(),
                    " bytes, and the limit is ", limit);
    }
    return slicing;
}

// Slicing slows a kernel down, so the search goes on to the first kernel that needs none.
Decision decide_as_stated(const Job& job, const PlanOptions& options) {
    std::vector<Verdict> verdicts =
        rank_kernels(options.kernels, job.shape, job.device, options.numerics, options.rtol);
    const bool forced = !options.kernel.empty();
    if (forced) verdicts = only_named(std::move(verdicts), options, job.device);
    if (verdicts.empty()) unsupported("this build has no kernel for ", job.device.name);
    const auto accepting = std::ranges::count_if(verdicts, &Verdict::accepted);

    auto best = verdicts.end();
    Slicing best_slicing;
    for (auto verdict = verdicts.begin(); verdict != verdicts.end() && verdict->accepted();
         ++verdict) {
        if (verdict->lost && best != verdicts.end()) break;
        Slicing slicing;
        try {
            slicing = slice_for(verdict->kernel, as_given_to(verdict->kernel, job), options);
        } catch (const Error& error) {
            verdict->refusal = error.what();
            continue;
        }
        const Shape shape = as_given_to(verdict->kernel, job).shape;
        verdict->slices = slicing.slices(shape);
        if (verdict->slices > 1) {
            verdict->measured_ms.reset();
            verdict->estimate.milliseconds =
                slicing.milliseconds(verdict->kernel, shape, job.device);
        }
        if (best == verdicts.end() || verdict->milliseconds() < best->milliseconds()) {
            best = verdict;
            best_slicing = slicing;
        }
        if (verdict->slices <= 1) break;
    }
    if (best == verdicts.end()) {
        unsupported(forced ? "the kernel " : "no kernel can run this problem; for one, ",
                    verdicts.front().kernel.name(), " refuses it: ", verdicts.front().refusal);
    }
    std::string reason =
        forced ? "forced by name"
               : text("the best of ", accepting, " that accept the problem, ", best->grounds());
    if (!options.reason.empty()) reason = options.reason;
    std::rotate(verdicts.begin(), best, best + 1);
    const Job given = as_given_to(verdicts.front().kernel, job);
    return {std::move(verdicts), given.shape, given.layouts, best_slicing, std::move(reason)};
}

/// With the passes that copy an input or output of another layout.
double milliseconds(const Decision& decision, const DeviceInfo& device) {
    double total = decision.verdicts.front().milliseconds();
    for (const Layout& layout : {decision.layouts.input, decision.layouts.output}) {
        const auto bytes = static_cast<double>(layout.dense_bytes());
        if (!layout.dense) total += 0.003 + 4e3 * bytes / device.bytes_per_second;
    }
    return total;
}

}  // namespace

void check_rtol(double rtol, halconv_numerics numerics) {
    if (!(rtol >= 0 && rtol < 1)) invalid("rtol must be above 0 and below 1, or 0 for none");
    if (rtol > 0 && numerics != HALCONV_FAST)
        invalid("rtol needs fast numerics: ask for those too, or leave rtol out");
}

Decision decide(const Job& job, const PlanOptions& options) {
    Decision best = decide_as_stated(job, options);
    if (best.verdicts.front().measured_ms) return best;
    for (const Shape& view : other_views(job.shape, options.keeps_batch)) {
        // Only kernels that accept the problem itself, so that the choice can be forced by name.
        PlanOptions narrowed = options;
        narrowed.kernels.clear();
        for (const Verdict& verdict : best.verdicts) {
            if (verdict.accepted() && verdict.kernel.traits.method != HALCONV_METHOD_FFT &&
                (!verdict.lost || !options.kernel.empty()))
                narrowed.kernels.push_back(verdict.kernel);
        }
        Layouts layouts(view);
        layouts.weight = job.layouts.weight;
        try {
            Decision other = decide_as_stated({view, layouts, job.device, job.dry_run}, narrowed);
            if (milliseconds(other, job.device) > 0.9 * milliseconds(best, job.device)) continue;
            other.reason += text(", taking it as rows of ", view.output_width, " pixels");
            best = std::move(other);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no kernel takes this view.
        }
    }
    return best;
}

}  // namespace halconv::runtime
