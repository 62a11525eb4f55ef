#include "planning/plan.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "error.hpp"
#include "problem/problem_string.hpp"
#include "steps/convert.hpp"
#include "steps/if_aligned.hpp"

namespace halconv::runtime {

namespace {

void log_plan(const Plan& plan, const DeviceInfo& device) {
    const char* verbose = std::getenv("HALCONV_VERBOSE");  // NOLINT(concurrency-mt-unsafe)
    if (verbose == nullptr || *verbose == '\0' || *verbose == '0') return;
    const std::string lines = text("halconv: ", to_string(plan.shape()), " on ", device.name, ": ",
                                   plan.kernel().name(), ", ", plan.reason(), "; workspace ",
                                   plan.workspace_size(), " bytes\n", format_steps(plan.steps()));
    static_cast<void>(std::fputs(lines.c_str(), stderr));
}

bool has_outputs(const Job& job) { return element_count(job.output.extents()) > 0; }

Decision decide_any(const Job& job, const Planning& planning) {
    if (job.shape.has_arithmetic()) {
        if (job.shape.is_input_gradient()) return decide_input_gradient(job, planning);
        if (job.shape.separable != 0) return decide_separable(job, planning);
        if (job.mask) return decide_masked(job, planning);
    }
    return decide(job, planning);
}

/// Adds a second tree, if the first needs more alignment than the caller has promised.
StepPtr for_any_address(StepPtr tree, const Job& job, const Planning& planning) {
    const Shape& s = job.shape;
    std::vector<Which> unsure;
    for (const auto& [which, promised] :
         {std::pair(Which::input, s.input.alignment), std::pair(Which::weight, s.weight.alignment),
          std::pair(Which::output, s.output.alignment)}) {
        if (std::cmp_greater(tree->alignment(which),
                             std::max<int64_t>(promised, size_of(s.element_type()))))
            unsure.push_back(which);
    }
    if (unsure.empty()) return tree;
    PlanOptions options = for_helper(planning.options, planning.device.info, tree->numerics());
    std::erase_if(options.kernels,
                  [](const Kernel& each) { return each.traits.channel_lanes > 1; });
    // Every run has the workspace of both trees, so a slow kernel that needs no copies comes first.
    const PlanOptions in_place = with_layout(options, true);
    const bool has_one = std::ranges::any_of(in_place.kernels, [&](const Kernel& each) {
        return refusal(each.traits, s, planning.device.info, options.numerics, options.rtol)
            .empty();
    });
    return std::make_unique<IfAligned>(
        std::move(unsure), std::move(tree),
        decide_any(job, {planning.device, has_one ? in_place : options}).tree);
}

}  // namespace

Plan::Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
           const PlanOptions& options)
    : job_(Shape(problem)), device_(std::move(device)), rtol_(options.rtol) {
    check_rtol(rtol_, options.numerics);
    if (has_outputs(job_) && job_.output.layout.may_overlap_itself())
        invalid("the output overlaps itself: its strides must give each element its own address");
    job_.check_spans();

    const Shape& s = job_.shape;
    const Planning planning{*device_, options};
    if (options.has_epilogue() &&
        (s.operation != HALCONV_FORWARD || s.in_channels == 0 || s.separable != 0))
        unsupported(
            "an epilogue needs a forward convolution that has an input channel, and is not "
            "separable");
    if (options.has_epilogue() && job_.mask)
        unsupported("a plan cannot have both an epilogue and a mask");
    Decision decision = decide_any(job_, planning);
    if (options.has_epilogue()) {
        // No built-in kernel can stand in for this one, so its alignment is asked of the caller.
        for (const auto& [which, images] : {std::pair(Which::input, &job_.shape.input),
                                            std::pair(Which::output, &job_.shape.output)})
            images->alignment =
                std::max(images->alignment, static_cast<int32_t>(decision.tree->alignment(which)));
    }
    decision.tree = for_any_address(std::move(decision.tree), job_, planning);
    const Device::Scope scope(*device_);
    LoadedKernels loaded;
    decision.tree->load(loaded);
    const halconv_traits& chosen = decision.verdicts.front().kernel.traits;
    const bool reads_weight =
        chosen.channels_last != 0 || chosen.type == HALCONV_FLOAT16 || s.separable != 0 ||
        (s.operation == HALCONV_FORWARD && job_.weight.is_like(job_.dense(s).weight));
    if (reads_weight && s.has_arithmetic() && !s.is_weight_gradient()) {
        StepPtr copier = convert(*device_, {job_.weight, job_.weight});
        copier->load(loaded);
        weight_copier_ = std::move(copier);
    }
    for (const auto& [descriptor, functions] : loaded) descriptors_.push_back(descriptor);
    tree_ = std::move(decision.tree);
    scratch_ = tree_->scratch();
    verdicts_ = std::move(decision.verdicts);
    if (kernel().epilogue().reads_extra != 0)
        extra_ = {extra_name, job_.output.type, job_.output.layout};
    reason_ = std::move(decision.reason);
    if (std::ranges::any_of(loaded[kernel().descriptor], &DeviceFunction::from_ptx))
        reason_ +=
            "; the driver compiled its PTX, for lack of a cubin that it accepts, so it may be "
            "slower";
    if (!options.is_trial) log_plan(*this, device_->info);
}

std::vector<StepLine> Plan::steps() const {
    std::vector<StepLine> lines;
    tree_->print(lines);
    return lines;
}

size_t Plan::workspace_size(bool prepared) const {
    return with_slack(prepared ? scratch_.prepared_workspace : scratch_.workspace);
}

void Plan::check_all_but_weight(ArgumentCheck& check, const Tensors& tensors, Frame& frame) const {
    const Shape& s = job_.shape;
    frame.tensors.output =
        check.tensor(job_.output, s.output, tensors.output, ArgumentCheck::written);
    frame.tensors.input = check.tensor(job_.input, s.input, tensors.input, ArgumentCheck::read);
    if (s.has_bias != 0) {
        frame.tensors.bias = check.tensor(job_.bias, s.bias, tensors.bias, ArgumentCheck::read);
    } else if (tensors.bias != nullptr) {
        invalid("a bias was given, but the problem has none: set has_bias");
    }
    if (extra_ && tensors.extra == nullptr)
        invalid("the epilogue ", kernel().epilogue().name,
                " reads an extra tensor, but none was given");
    if (job_.mask) {
        frame.extra = check.tensor(*job_.mask, s.mask, tensors.extra, ArgumentCheck::read);
    } else if (extra_) {
        frame.extra = check.tensor(*extra_, s.output, tensors.extra, ArgumentCheck::read);
    } else if (tensors.extra != nullptr) {
        invalid(
            "an extra tensor was given, but the plan has no epilogue that reads one, and no mask");
    }
}

void Plan::run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const {
    if (!has_outputs(job_)) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    Frame frame{.stream = stream};
    frame.others_start = check.bytes("workspace", workspace, workspace_size, this->workspace_size(),
                                     ArgumentCheck::written);
    frame.weights_end = frame.others_start + scratch_.workspace;
    check_all_but_weight(check, tensors, frame);
    frame.tensors.weight =
        check.tensor(job_.weight, shape().weight, tensors.weight, ArgumentCheck::read);
    tree_->run(frame);
}

size_t Plan::prepared_size() const {
    return shape().is_weight_gradient() ? 0 : with_slack(weight_copy_size() + scratch_.prepared);
}

void Plan::check_it_has_a_weight() const {
    if (shape().is_weight_gradient())
        invalid("a weight gradient has no weight to prepare: use halconv_run");
}

Frame Plan::prepared_frame(Address prepared, void* stream) const {
    const Address weight = weight_copier_ ? prepared - job_.weight.region(0).first : prepared;
    return {.tensors{placeholder(), weight, 0, placeholder()},
            .others_start = placeholder(),
            .weights_end = prepared + weight_copy_size() + scratch_.prepared,
            .prepared = true,
            .stream = stream};
}

void Plan::prepare(const void* weight, Bytes prepared, void* stream) const {
    check_it_has_a_weight();
    if (!shape().has_arithmetic()) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    const Address start = check.bytes("prepared weight", prepared.start, prepared.size,
                                      prepared_size(), ArgumentCheck::written);
    Frame frame = prepared_frame(start, stream);
    frame.does_others = false;
    const Address copy = frame.tensors.weight;
    frame.tensors.weight = check.tensor(job_.weight, shape().weight, weight, ArgumentCheck::read);
    if (weight_copier_)
        weight_copier_->run({.tensors{frame.tensors.weight, 0, 0, copy}, .stream = stream});
    tree_->run(frame);
}

void Plan::run_prepared(const Tensors& tensors, Bytes prepared, Bytes workspace,
                        void* stream) const {
    check_it_has_a_weight();
    if (!has_outputs(job_)) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    const Address room = check.bytes("workspace", workspace.start, workspace.size,
                                     workspace_size(true), ArgumentCheck::written);
    Frame frame = prepared_frame(check.bytes("prepared weight", prepared.start, prepared.size,
                                             prepared_size(), ArgumentCheck::read),
                                 stream);
    frame.others_start = room;
    frame.does_weights = false;
    check_all_but_weight(check, tensors, frame);
    tree_->run(frame);
}

std::string format_steps(const std::vector<StepLine>& steps) {
    std::string lines;
    for (const auto& [depth, line, milliseconds] : steps) {
        const std::string time = format_ms(milliseconds);
        lines += text(std::string(11 - std::min<size_t>(time.size(), 11), ' '), time,
                      std::string(2 + 2 * depth, ' '), line, "\n");
    }
    return lines;
}

}  // namespace halconv::runtime
