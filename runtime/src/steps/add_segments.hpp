// A weight gradient's kernel writes a partial sum for each segment of the images. This step gives
// it room for those, and then adds them up in the order that `ordered` promises.
#pragma once

#include <algorithm>

#include "error.hpp"
#include "problem/job.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

class AddSegments : public Step {
public:
    /// Whether the step can write `target` itself, given a kernel that writes `sums`. On a GPU it
    /// can round to 16 bits, with any strides.
    static bool rounds_to(const Tensor& target, const Tensor& sums, const DeviceInfo& device) {
        return device.gpu && size_of(target.type) == 2 && target.extents() == sums.extents();
    }

    /// The child's price covers this pass too, because the cost model is fitted to both together.
    /// The `target` is the job's output, or one that the step `rounds_to`.
    AddSegments(const Device& device, const Job& job, const Tensor& target, StepPtr child)
        : segments_(job.shape.segments.count) {
        const int64_t weights = element_count(job.output.extents());
        const ElementType type = job.output.type;
        const bool rounds = target.type != type;
        others_.take(segments_ * job.output.bytes());
        adopt(std::move(child));
        std::vector<Kernel> adders = helpers_for(HALCONV_ROLE_ADD_SEGMENTS, type, device.info);
        std::erase_if(adders, [&](const Kernel& each) {
            return (each.traits.converts_to == HALCONV_FLOAT16) != rounds;
        });
        if (adders.empty()) lacks_helper(HALCONV_ROLE_ADD_SEGMENTS);
        // A GPU has a second adder for many segments, with several threads for each weight.
        const Kernel adder = std::ranges::max(adders, {}, [&](const Kernel& each) {
            return each.traits.least_segments <= segments_ ? each.traits.least_segments : -1;
        });
        calls_.push_back(
            {device,
             adder,
             {{"partial", Buffer(type, {weights, segments_})},
              {"output", rounds ? in_order_of(job.output.layout, target) : Buffer(type, {weights})},
              {"zero", 0.0F},
              {"is_bfloat", target.type == ElementType::bfloat16}},
             {static_cast<double>(weights * segments_)}});
    }

    void run(const Frame& frame) const override {
        Frame inner = frame_for(0, frame);
        inner.tensors.output = others_at(frame, 0);
        children_.front().step->run(inner);
        calls_.front()({inner.tensors.output, frame.tensors.output}, frame.stream);
    }

    size_t alignment(Which which) const override {
        return which == Which::output ? 0 : Step::alignment(which);
    }

private:
    /// The target, with its axes sorted as they are in the memory of the sums.
    static Buffer in_order_of(const Layout& sums, const Tensor& target) {
        std::array axes{0, 1, 2, 3};
        std::ranges::sort(axes, {}, [&](int axis) { return sums.strides.at(axis); });
        Extents extents{}, strides{};
        for (size_t i = 0; i < axes.size(); ++i) {
            extents.at(i) = target.extents().at(axes.at(i));
            strides.at(i) = target.layout.strides.at(axes.at(i));
        }
        return {target.type, extents, strides};
    }

    std::string text() const override { return runtime::text("AddSegments: ", segments_); }

    int64_t segments_;
};

}  // namespace halconv::runtime
