// Strided tensors on a device, and running a plan on them.
#pragma once

#include <cmath>

#include "error.hpp"
#include "testbeds.hpp"

namespace halconv::tests {

using runtime::Extents;

/// Where the elements of a strided tensor lie, in an allocation that starts `lead` elements
/// earlier.
class Placement {
public:
    Placement(const Extents& extents, const Extents& strides, int64_t lead)
        : extents_(extents), strides_(strides), origin_(lead), size_(lead + 1) {
        for (int axis = 0; axis < 4; ++axis) {
            const int64_t reach = std::max<int64_t>(extents[axis] - 1, 0) * strides[axis];
            origin_ -= std::min<int64_t>(reach, 0);
            size_ += std::abs(reach);
        }
    }

    halconv_layout layout() const {
        return {1, 0, {strides_[0], strides_[1], strides_[2], strides_[3]}};
    }

protected:
    int64_t position(size_t index) const {
        int64_t position = origin_;
        for (int axis = 3; axis >= 0; --axis) {
            position += static_cast<int64_t>(index % extents_[axis]) * strides_[axis];
            index /= extents_[axis];
        }
        return position;
    }

    Extents extents_, strides_;
    int64_t origin_;
    size_t size_;
};

/// A strided tensor on the device, with NaNs between and around its elements.
class View : public Placement {
public:
    View(const Testbed& testbed, runtime::ElementType type, const Extents& extents,
         const Extents& strides, int64_t lead = 1)
        : Placement(extents, strides, lead),
          testbed_(testbed),
          type_(type),
          host_(size_, NAN),
          memory_(testbed.upload(host_, type)) {}

    void* data() const { return static_cast<char*>(memory_.get()) + origin_ * size_of(type_); }

    void write(const Values& dense) {
        for (size_t i = 0; i < dense.size(); ++i) host_[position(i)] = dense[i];
        const std::vector<std::byte> bytes = harness::encode(type_, host_);
        testbed_.copy(memory_.get(), bytes.data(), bytes.size());
    }

    Values read() {
        host_ = testbed_.download(memory_.get(), host_.size(), type_);
        Values dense(runtime::element_count(extents_));
        for (size_t i = 0; i < dense.size(); ++i) dense[i] = host_[position(i)];
        return dense;
    }

    /// Whether all that lies between and around the elements was still NaN at the last read.
    bool gaps_are_untouched() const {
        Values gaps = host_;
        for (int64_t i = 0; i < runtime::element_count(extents_); ++i) gaps[position(i)] = NAN;
        return std::ranges::all_of(gaps, [](double value) { return std::isnan(value); });
    }

private:
    const Testbed& testbed_;
    runtime::ElementType type_;
    Values host_;
    harness::Memory memory_;
};

/// A strided mask on the device. `draw` gives each of its bytes.
class MaskView : public Placement {
public:
    MaskView(const Testbed& testbed, const Extents& extents, const Extents& strides,
             const std::function<uint8_t()>& draw)
        : Placement(extents, strides, 1), host_(size_), memory_(testbed.allocate(size_)) {
        std::ranges::generate(host_, draw);
        testbed.copy(memory_.get(), host_.data(), size_);
    }

    const void* data() const { return static_cast<char*>(memory_.get()) + origin_; }
    bool wants(size_t index) const { return host_[position(index)] != 0; }

    /// Checks the outputs that are not wanted, which held `before`, and gives what is wrong. It
    /// then puts the right sums in their place, so that the outputs can be checked as a whole.
    std::string check_others(const Shape& shape, const Operands& operands, const Values& before,
                             Values& got) const {
        for (size_t i = 0; i < got.size(); ++i) {
            if (wants(i)) continue;
            const double due = shape.masking == HALCONV_MASK_KEEPS ? before[i] : 0;
            if (got[i] != due && !(std::isnan(got[i]) && std::isnan(due)))
                return runtime::text("output ", i, " is not wanted, but became ",
                                     std::to_string(got[i]));
            got[i] = harness::reference_output(shape, operands, static_cast<int64_t>(i)).ordered;
        }
        return {};
    }

private:
    std::vector<uint8_t> host_;
    harness::Memory memory_;
};

/// Those of the input, weight, bias and output.
using AllStrides = std::array<Extents, 4>;

/// Gives a random number from `least` to `most`.
using Pick = std::function<int64_t(int64_t least, int64_t most)>;

/// The axes in any order and direction, with gaps; and for an operand, broadcast.
inline Extents random_strides(const Extents& extents, bool may_broadcast, const Pick& pick) {
    std::array axes{3, 2, 1, 0};
    const bool dense = pick(1, 2) == 2;
    for (int64_t i = dense ? 0 : pick(0, 23); i > 0; --i) std::ranges::prev_permutation(axes);
    // Channels-last in whole vectors, which some kernels take where it lies.
    const bool in_vectors = extents[1] % 4 == 0 && pick(0, 2) > 0;
    if (in_vectors) std::ranges::swap(axes[0], *std::ranges::find(axes, 1));
    Extents strides{};
    int64_t covered = 1;
    for (const int axis : axes) {
        if (in_vectors && axis == 1) {
            strides[axis] = 1, covered = extents[axis];
            continue;
        }
        const int64_t stride = covered + (dense ? 0 : pick(0, 1) * (in_vectors ? 8 : 1));
        covered = stride * extents[axis];
        strides[axis] = !dense && pick(1, 4) == 4 ? -stride : stride;
        if (!dense && may_broadcast && pick(1, 8) == 8) strides[axis] = 0;
        if (extents[axis] == 1) strides[axis] = pick(-9, 9);
    }
    return strides;
}

inline AllStrides random_strides(const Shape& s, const Pick& pick) {
    return {random_strides(s.input_extents(), true, pick),
            random_strides(s.weight_extents(), true, pick),
            random_strides(s.bias_extents(), true, pick),
            random_strides(s.output_extents(), false, pick)};
}

/// A problem's four tensors as views.
struct Views {
    /// Writes the operands, and records the strides in the problem. A broadcast keeps only some of
    /// an operand's values, so `operands` is changed to what the device holds.
    /// `lead` is for the images: 8 lets them be aligned.
    Views(const Testbed& testbed, Shape& shape, const AllStrides& strides, Operands& operands,
          int64_t lead = 1)
        : input(testbed, shape.element_type(), shape.input_extents(), strides[0], lead),
          weight(testbed, shape.element_type(), shape.weight_extents(), strides[1],
                 shape.is_weight_gradient() ? lead : 1),
          bias(testbed, shape.element_type(), shape.bias_extents(), strides[2]),
          output(testbed, shape.element_type(), shape.output_extents(), strides[3], lead) {
        for (auto [view, values] :
             {std::pair(&input, &operands.input), std::pair(&weight, &operands.weight),
              std::pair(&bias, &operands.bias)}) {
            view->write(*values);
            if (!values->empty()) *values = view->read();
        }
        shape.input = input.layout(), shape.weight = weight.layout();
        shape.bias = bias.layout(), shape.output = output.layout();
    }

    View input, weight, bias, output;
};

struct ViewedRun {
    std::string fault;  ///< Empty if all is well.
    size_t workspace_size = 0;
};

/// Runs random operands with these strides, at addresses aligned to one element only if the seed is
/// odd, and checks every output and every gap between them.
inline ViewedRun run_on_views(const Testbed& testbed, Shape shape, const AllStrides& strides,
                              const runtime::PlanOptions& options, uint64_t seed = 1) {
    Operands operands = Operands::random(shape, seed);
    auto [input, weight, bias, output] =
        Views(testbed, shape, strides, operands, seed % 2 == 1 ? 1 : 8);
    const runtime::Plan plan(shape, testbed.device, options);
    const harness::Memory workspace = testbed.allocate(plan.workspace_size() + 1);
    plan.run(
        {input.data(), weight.data(), shape.has_bias != 0 ? bias.data() : nullptr, output.data()},
        static_cast<char*>(workspace.get()) + 1, plan.workspace_size(), nullptr);

    // A few outputs may all happen to be near zero, so `fast` is held to the size of a typical one.
    const bool exact = plan.numerics() == HALCONV_ORDERED;
    const auto largest = [](const Values& values) {
        return std::abs(std::ranges::max(values, {}, [](double v) { return std::abs(v); }));
    };
    const double tolerance =
        (plan.numerics() == HALCONV_TF32 ? 1e-4
                                         : harness::norm_tolerance(shape, HALCONV_FAST) / 2) *
        static_cast<double>(shape.terms() + 16) *
        (largest(operands.input) * largest(operands.weight) + 1);
    const Values got = output.read();
    for (size_t i = 0; i < got.size(); ++i) {
        const harness::Reference wanted =
            harness::reference_output(shape, operands, static_cast<int64_t>(i));
        if (exact ? got[i] == wanted.ordered : std::abs(got[i] - wanted.exact) <= tolerance)
            continue;
        return {runtime::text(plan.kernel().name(), " gives ", got[i], " for ", wanted.ordered,
                              " at ", i, " of ", runtime::to_string(shape))};
    }
    return {output.gaps_are_untouched() ? "" : "the gaps of the output were written",
            plan.workspace_size()};
}

}  // namespace halconv::tests
