#include "workload.hpp"

#include <algorithm>

#include "tuning/benchmark.hpp"

namespace halconv::harness {

using runtime::element_count;

runtime::Plan make_plan(const Testbed& testbed, Shape shape, const runtime::PlanOptions& options) {
    for (halconv_layout* layout : {&shape.input, &shape.weight, &shape.bias, &shape.output}) {
        layout->alignment = Testbed::alignment;
    }
    return runtime::make_plan(shape, testbed.device, options);
}

runtime::Plan make_plan(const Testbed& testbed, const Shape& shape, const runtime::Kernel& kernel,
                        double rtol) {
    return make_plan(testbed, shape, {loosest_numerics(rtol), kernel.name(), 0, {kernel}, rtol});
}

Workload::Workload(const Testbed& testbed, const Shape& shape, Operands operands)
    : testbed_(testbed),
      shape_(shape),
      operands_(std::move(operands)),
      input_(testbed.upload(operands_.input)),
      weight_(testbed.upload(operands_.weight)),
      bias_(shape.has_bias != 0 ? testbed.upload(operands_.bias) : nullptr),
      output_(testbed.allocate(element_count(shape.output_extents()) * sizeof(float))) {}

void Workload::set_up(const runtime::Plan& plan) {
    workspace_.reset();
    prepared_.reset();
    workspace_ = testbed_.allocate(plan.workspace_size(prepares_));
    testbed_.poison(workspace_.get(), plan.workspace_size(prepares_));
    if (!prepares_) return;
    prepared_ = testbed_.allocate(plan.prepared_size());
    plan.prepare(static_cast<const float*>(weight_.get()), {prepared_.get(), plan.prepared_size()},
                 nullptr);
}

void Workload::launch(const runtime::Plan& plan) {
    const runtime::Tensors tensors{
        static_cast<const float*>(input_.get()), static_cast<const float*>(weight_.get()),
        static_cast<const float*>(bias_.get()), static_cast<float*>(output_.get())};
    if (prepares_) {
        plan.run_prepared(tensors, {prepared_.get(), plan.prepared_size()},
                          {workspace_.get(), plan.workspace_size(true)}, nullptr);
    } else {
        plan.run(tensors, workspace_.get(), plan.workspace_size(), nullptr);
    }
}

std::vector<float> Workload::run(const runtime::Plan& plan) {
    const size_t count = element_count(shape_.output_extents());
    testbed_.poison(output_.get(), count * sizeof(float));
    set_up(plan);
    launch(plan);
    return testbed_.download(output_.get(), count);
}

void Workload::compute_references() {
    if (!verifier_) verifier_.emplace(shape_, operands_);
}

std::string Workload::check(const runtime::Plan& plan) {
    const std::vector<float> output = run(plan);
    compute_references();
    return verifier_->check(output, plan.numerics(), plan.rtol());
}

std::vector<StageTime> Workload::profile(const runtime::Plan& plan) {
    set_up(plan);
    return time_stages(testbed_.rig(), [&] { launch(plan); });
}

Timing Workload::time(const runtime::Plan& plan, double seconds) {
    const auto once = [&] { return testbed_.rig().time([&] { launch(plan); }); };
    set_up(plan);
    once();
    std::vector<double> times;
    for (double spent = 0; times.size() < 3 || (spent < seconds * 1e3 && times.size() < 101);) {
        spent += times.emplace_back(once());
    }
    std::ranges::sort(times);
    const size_t runs = times.size();
    return {(times[runs / 2] + times[(runs - 1) / 2]) / 2, times.front(), times.back(),
            static_cast<int>(runs)};
}

}  // namespace halconv::harness
