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
    /// The child's price covers this pass too, because the cost model is fitted to both together.
    AddSegments(const Device& device, const Job& job, StepPtr child)
        : segments_(job.shape.segments.count) {
        const int64_t weights = element_count(job.output.extents());
        const ElementType type = job.output.type;
        others_.take(segments_ * job.output.bytes());
        adopt(std::move(child));
        // A GPU has a second adder for many segments, with several threads for each weight.
        const std::vector<Kernel> adders =
            helpers_for(HALCONV_ROLE_ADD_SEGMENTS, type, device.info);
        if (adders.empty()) lacks_helper(HALCONV_ROLE_ADD_SEGMENTS);
        const Kernel adder = std::ranges::max(adders, {}, [&](const Kernel& each) {
            return each.traits.least_segments <= segments_ ? each.traits.least_segments : -1;
        });
        calls_.push_back({device,
                          adder,
                          {{"partial", Buffer(type, {weights, segments_})},
                           {"output", Buffer(type, {weights})},
                           {"zero", 0.0F}},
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
    std::string text() const override { return runtime::text("AddSegments: ", segments_); }

    int64_t segments_;
};

}  // namespace halconv::runtime
