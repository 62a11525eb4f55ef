// Runs a job a slice at a time along one axis, so that it fits the workspace and 32-bit indices.
// Slices that are alike share a child. Usually there is one child, and a second for the remainder.
#pragma once

#include "problem/pieces.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

class Slices : public Step {
public:
    /// Which slices have the same results from their work on the weight.
    enum class Weights {
        shared,     ///< All do, so only the first does that work.
        per_child,  ///< Those of one child do, but keep them only if they are prepared.
        per_slice,  ///< None do.
    };

    Slices(Axis axis, int64_t size, Weights weights)
        : axis_(axis), size_(size), sharing_(weights) {}

    /// Appends `count` slices. The offsets are as in Pieces.
    void add(StepPtr child, int64_t count, const PerTensor<int64_t>& first,
             const PerTensor<int64_t>& step, const std::optional<MaskOffsets>& in_mask = {});

    int64_t slices() const override;
    void run(const Frame& frame) const override;
    /// It shows only the child that runs most often.
    void print(std::vector<StepLine>& lines, int depth) const override;

private:
    std::string text() const override;

    struct Offsets {
        int64_t count;
        PerTensor<int64_t> first, step;
        int64_t extra_first, extra_step;
        size_t prepared_step;
    };

    Axis axis_;
    int64_t size_;
    Weights sharing_;
    std::vector<Offsets> offsets_;  ///< For each child.
};

}  // namespace halconv::runtime
