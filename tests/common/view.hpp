// Strided tensors on a device, and running a plan on them.
#pragma once

#include <cmath>

#include "error.hpp"
#include "testbeds.hpp"

namespace halconv::tests {

using runtime::Extents;

/// A strided tensor on the device, inside an allocation of NaNs that starts one float earlier.
class View {
public:
    View(const Testbed& testbed, const Extents& extents, const Extents& strides)
        : testbed_(testbed), extents_(extents), strides_(strides) {
        size_t size = 2;
        for (int axis = 0; axis < 4; ++axis) {
            const int64_t reach = (extents[axis] - 1) * strides[axis];
            origin_ -= std::min<int64_t>(reach, 0);
            size += std::abs(reach);
        }
        host_.assign(size, NAN);
        memory_ = testbed.upload(host_);
    }

    halconv_layout layout() const {
        return {1, 0, {strides_[0], strides_[1], strides_[2], strides_[3]}};
    }
    float* data() const { return static_cast<float*>(memory_.get()) + origin_; }

    void write(const std::vector<float>& dense) {
        for (size_t i = 0; i < dense.size(); ++i) host_[position(i)] = dense[i];
        testbed_.copy(memory_.get(), host_.data(), host_.size() * sizeof(float));
    }

    std::vector<float> read() {
        host_ = testbed_.download(memory_.get(), host_.size());
        std::vector<float> dense(runtime::element_count(extents_));
        for (size_t i = 0; i < dense.size(); ++i) dense[i] = host_[position(i)];
        return dense;
    }

    /// As of the last read.
    size_t numbers() const {
        return std::ranges::count_if(host_, [](float value) { return !std::isnan(value); });
    }

private:
    int64_t position(size_t index) const {
        int64_t position = origin_;
        for (int axis = 3; axis >= 0; --axis) {
            position += static_cast<int64_t>(index % extents_[axis]) * strides_[axis];
            index /= extents_[axis];
        }
        return position;
    }

    const Testbed& testbed_;
    Extents extents_, strides_;
    int64_t origin_ = 1;
    std::vector<float> host_;
    harness::Memory memory_;
};

/// Those of the input, weight, bias and output.
using AllStrides = std::array<Extents, 4>;

struct ViewedRun {
    std::string fault;  ///< Empty if all is well.
    size_t workspace_size = 0;
};

/// Runs random operands with these strides, at addresses aligned to four bytes only, and checks
/// every output and every gap between them.
inline ViewedRun run_on_views(const Testbed& testbed, Shape shape, const AllStrides& strides,
                              const runtime::PlanOptions& options, uint64_t seed = 1) {
    Operands operands = Operands::random(shape, seed);
    const auto place = [&](const Extents& extents, const Extents& steps, std::vector<float>& values,
                           halconv_layout& layout) {
        View view(testbed, extents, steps);
        view.write(values);
        if (!values.empty()) values = view.read();  // A broadcast keeps only some.
        layout = view.layout();
        return view;
    };
    const View input = place(shape.input_extents(), strides[0], operands.input, shape.input);
    const View weight = place(shape.weight_extents(), strides[1], operands.weight, shape.weight);
    const View bias = place(shape.bias_extents(), strides[2], operands.bias, shape.bias);
    View output(testbed, shape.output_extents(), strides[3]);
    shape.output = output.layout();

    const runtime::Plan plan(shape, testbed.device, options);
    const harness::Memory workspace = testbed.allocate(plan.workspace_size() + 1);
    plan.run(
        {input.data(), weight.data(), shape.has_bias != 0 ? bias.data() : nullptr, output.data()},
        static_cast<char*>(workspace.get()) + 1, plan.workspace_size(), nullptr);

    // A few outputs may all happen to be near zero, so `fast` is held to the size of a typical one.
    const bool exact = plan.numerics() == HALCONV_ORDERED;
    const auto largest = [](const std::vector<float>& values) {
        return std::abs(std::ranges::max(values, {}, [](float v) { return std::abs(v); }));
    };
    const double tolerance = (plan.numerics() == HALCONV_TF32 ? 1e-4 : 1e-6) *
                             static_cast<double>(shape.terms() + 16) *
                             (largest(operands.input) * largest(operands.weight) + 1);
    const std::vector<float> got = output.read();
    for (size_t i = 0; i < got.size(); ++i) {
        const harness::Reference wanted =
            harness::reference_output(shape, operands, static_cast<int64_t>(i));
        if (exact ? got[i] == wanted.ordered : std::abs(got[i] - wanted.exact) <= tolerance)
            continue;
        return {runtime::text(plan.kernel().name(), " gives ", got[i], " for ", wanted.ordered,
                              " at ", i, " of ", runtime::to_string(shape))};
    }
    return {output.numbers() == got.size() ? "" : "the gaps of the output were written",
            plan.workspace_size()};
}

}  // namespace halconv::tests
