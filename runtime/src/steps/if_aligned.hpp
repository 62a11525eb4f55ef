// A kernel that moves vectors needs aligned addresses. Unless the caller has promised those, this
// step looks at each run's, and has a second child for tensors that lack the alignment.
#pragma once

#include "error.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

class IfAligned : public Step {
public:
    /// `images` are the tensors whose addresses matter.
    IfAligned(std::vector<Which> images, StepPtr aligned, StepPtr otherwise)
        : images_(std::move(images)) {
        for (const Which which : images_) bytes_ = std::max(bytes_, aligned->alignment(which));
        const double usual = adopt(std::move(aligned)).milliseconds();
        adopt(std::move(otherwise));
        milliseconds_ = usual;
    }

    void run(const Frame& frame) const override {
        Address all = 0;
        for (const Which which : images_) all |= frame.tensors[which];
        for (size_t i = 0; i < 2; ++i) {
            // Weights are prepared for both.
            if (!frame.does_others || (i == 0) == (all % bytes_ == 0))
                children_[i].step->run(frame_for(i, frame));
        }
    }

private:
    std::string text() const override { return runtime::text("IfAligned to ", bytes_, " bytes"); }

    std::vector<Which> images_;
    size_t bytes_ = 1;
};

}  // namespace halconv::runtime
