// Runs the convolutions of problem/pixel_phases.hpp, each on its own taps and pixels.
#pragma once

#include <algorithm>

#include "error.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

class PixelPhases : public Step {
public:
    /// `first` is where the child's tensors start, in bytes.
    void add(StepPtr child, const PerTensor<int64_t>& first) {
        // Each estimate has the whole price of a launch. But after the first, these launches are
        // set up while the one before runs.
        constexpr double overlapped_ms = 0.0025, least_phase_ms = 0.003;
        const int launches = child->scratch().prepared > 0 ? 2 : 1;
        milliseconds_ -= std::min(overlapped_ms * (children_.empty() ? launches - 1 : launches),
                                  std::max(child->milliseconds() - least_phase_ms, 0.0));
        adopt(std::move(child));
        offsets_.push_back(first);
    }

    void run(const Frame& frame) const override {
        for (size_t i = 0; i < children_.size(); ++i) {
            // Most children read the weight as it is, and so have nothing to prepare.
            if (!frame.does_others && children_[i].step->scratch().prepared == 0) continue;
            Frame phase = frame_for(i, frame);
            for (const Which which : all_tensors) phase.tensors[which] += offsets_[i][which];
            children_[i].step->run(phase);
        }
    }

private:
    std::string text() const override { return runtime::text("PixelPhases: ", children_.size()); }

    std::vector<PerTensor<int64_t>> offsets_;
};

}  // namespace halconv::runtime
