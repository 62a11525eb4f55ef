#include "planning/decision.hpp"

#include <algorithm>

#include "error.hpp"
#include "planning/adapt.hpp"
#include "problem/border.hpp"
#include "problem/pieces.hpp"
#include "problem/views.hpp"
#include "steps/restate.hpp"
#include "steps/slices.hpp"

namespace halconv::runtime {

namespace {

std::vector<Verdict> only_named(std::vector<Verdict> verdicts, const PlanOptions& options,
                                const DeviceInfo& device) {
    const std::string& name = options.kernel;
    std::erase_if(verdicts,
                  [&](const Verdict& verdict) { return !verdict.kernel.answers_to(name); });
    if (verdicts.empty()) {
        for (const Kernel& kernel : kernels_of_every_epilogue()) {
            if (kernel.answers_to(name) && kernel.has_epilogue() && !options.has_epilogue())
                invalid("the kernel ", name, " runs only if its epilogue, ", kernel.epilogue().name,
                        ", is asked for");
        }
        const bool elsewhere = std::ranges::any_of(
            options.kernels, [&](const Kernel& kernel) { return kernel.answers_to(name); });
        invalid("there is no ", device.gpu ? "CUDA" : "CPU", " kernel named '", name, "'",
                elsewhere ? ", which is for the other kind of device" : "",
                "; `halconv kernels --device ", device.gpu ? "cuda" : "cpu", "` lists them");
    }
    return verdicts;
}

/// A tree's price, with a kernel's measured time in place of its estimate.
double price_of(const Step& tree, const Verdict& verdict) {
    const double estimated = verdict.estimate.milliseconds;
    return tree.milliseconds() + verdict.measured_ms.value_or(estimated) - estimated;
}

// The steps around a kernel only add to its time. So the search goes down the ranking until a
// kernel alone would take longer than the best tree so far.
Decision decide_as_stated(const Job& job, const Planning& planning) {
    const PlanOptions& options = planning.options;
    const DeviceInfo& device = planning.device.info;
    Shape ranked = over_padded_image(job.shape);
    ranked.channels_last = job.input.layout.is_channels_last();
    std::vector<Verdict> verdicts =
        rank_kernels(options.kernels, ranked, device, options.numerics, options.rtol);
    const bool forced = !options.kernel.empty();
    if (forced) verdicts = only_named(std::move(verdicts), options, device);
    if (verdicts.empty()) {
        unsupported("this build has no kernel", options.has_epilogue() ? " with that epilogue" : "",
                    " for ", device.name);
    }
    const auto accepting = std::ranges::count_if(verdicts, &Verdict::accepted);

    auto best = verdicts.end();
    StepPtr best_tree;
    for (auto each = verdicts.begin(); each != verdicts.end() && each->accepted(); ++each) {
        // A search's result does not hold for a winner that has to run in slices.
        if (best_tree && (each->lost || (each->overruled && best->slices == 1))) break;
        if (best_tree && each->milliseconds() >= price_of(*best_tree, *best)) {
            if (best->slices == 1) break;
            continue;
        }
        try {
            StepPtr tree = adapt(each->kernel, job, planning);
            each->slices = tree->slices();
            if (each->slices > 1) {
                each->measured_ms.reset();
                each->estimate.milliseconds = tree->milliseconds() - each->guard_ms;
            }
            if (!best_tree || price_of(*tree, *each) < price_of(*best_tree, *best))
                best = each, best_tree = std::move(tree);
        } catch (const Error& error) {
            each->refusal = error.what();
        }
    }
    if (!best_tree) {
        unsupported(forced ? "the kernel " : "no kernel can run this problem; for one, ",
                    verdicts.front().kernel.name(), " refuses it: ", verdicts.front().refusal);
    }
    std::string reason =
        forced ? "forced by name"
               : text("the best of ", accepting, " that accept the problem, ", best->grounds());
    if (!options.reason.empty()) reason = options.reason;
    std::rotate(verdicts.begin(), best, best + 1);
    return {std::move(best_tree), std::move(verdicts), std::move(reason)};
}

Decision decide_view(const Job& view, const Planning& planning) {
    Decision decision = decide_as_stated(view, planning);
    decision.tree = std::make_unique<Restate>(
        text("as rows of ", view.shape.output_width, " pixels"), std::move(decision.tree));
    return decision;
}

/// Estimates are less sure of the shapes that views have, so a view has to win by a margin.
void prefer_if_quicker(const Job& view, const Planning& planning, Decision& best) {
    try {
        Decision other = decide_view(view, planning);
        if (other.tree->milliseconds() <= 0.9 * best.tree->milliseconds()) best = std::move(other);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no kernel takes this view.
    }
}

/// Most of a GPU's kernels are about as quick down a column. Only those for long rows may gain.
PlanOptions for_transposed_view(PlanOptions options) {
    std::erase_if(options.kernels, [](const Kernel& each) {
        return each.on_gpu() && each.traits.filter_width.min < 16;
    });
    return options;
}

}  // namespace

Decision decide(const Job& job, const Planning& planning) {
    // A view would change the coordinates that an epilogue sees, or the order of two passes.
    if (planning.options.has_epilogue() || job.shape.separable != 0)
        return decide_as_stated(job, planning);
    const std::optional<Job> transposed =
        job.shape.has_arithmetic() ? transposed_view(job) : std::nullopt;
    Decision best;
    try {
        best = decide_as_stated(job, planning);
    } catch (const Error&) {  // A kernel that is forced by name may take only rows.
        const auto takes_the_view = [&](const Kernel& kernel) {
            return kernel.answers_to(planning.options.kernel) &&
                   refusal(kernel.traits, transposed->shape, planning.device.info,
                           planning.options.numerics, planning.options.rtol)
                       .empty();
        };
        if (!transposed) throw;
        const PlanOptions options = for_transposed_view(planning.options);
        if (std::ranges::none_of(options.kernels, takes_the_view)) throw;
        return decide_view(*transposed, {planning.device, options, planning.held});
    }
    if (!job.shape.has_arithmetic() || best.verdicts.front().measured_ms) return best;
    // Only kernels that accept the problem itself, so that the choice can be forced by name.
    const auto consider = [&](const Job& view, bool channels_last) {
        PlanOptions narrowed = planning.options;
        narrowed.kernels.clear();
        for (const Verdict& verdict : best.verdicts) {
            if (verdict.accepted() && verdict.kernel.traits.method != HALCONV_METHOD_FFT &&
                (verdict.kernel.traits.channels_last != 0) == channels_last &&
                (!verdict.lost || !narrowed.kernel.empty()))
                narrowed.kernels.push_back(verdict.kernel);
        }
        prefer_if_quicker(view, {planning.device, narrowed, planning.held}, best);
    };
    for (const Job& view : other_views(job)) consider(view, /*channels_last=*/false);
    if (const std::optional<Job> rows = signals_as_rows(job); rows && planning.device.info.gpu)
        consider(*rows, /*channels_last=*/true);
    if (transposed) {
        const PlanOptions options = for_transposed_view(planning.options);
        prefer_if_quicker(*transposed, {planning.device, options, planning.held}, best);
    }
    return best;
}

Decision decide_in_batches(const Job& job, const Planning& planning, int64_t held_per_image,
                           Decision (*decide_batch)(const Job&, const Planning&)) {
    const size_t given = planning.options.workspace_limit;
    const auto half = static_cast<int64_t>((given != 0 ? given : default_workspace_limit) / 2);
    const int64_t room = std::min(half / size_of(job.shape.working_type()), max_elements);
    const int64_t batch = job.shape.batch;
    const int64_t most =
        std::clamp<int64_t>(room / held_per_image, 1, job.output.layout.most_images());
    const int64_t images = divide_up(batch, divide_up(batch, most));
    if (images == batch) return decide_batch(job, planning);
    auto slices = std::make_unique<Slices>(Axis::images, images, Slices::Weights::per_child);
    Decision first;
    for (const Pieces& pieces : cut(job, Axis::images, images)) {
        Decision decision = decide_batch(pieces.job, planning);
        slices->add(std::move(decision.tree), pieces.count, pieces.first, pieces.step);
        if (first.verdicts.empty()) first = std::move(decision);
    }
    first.tree = std::move(slices);
    return first;
}

}  // namespace halconv::runtime
