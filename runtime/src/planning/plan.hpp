// A problem bound to a device and a tree of steps: what halconv_plan is inside.
#pragma once

#include "planning/argument_check.hpp"
#include "planning/decision.hpp"

namespace halconv::runtime {

/// The first element of each of the caller's tensors.
struct Tensors {
    const void *input = nullptr, *weight = nullptr, *bias = nullptr;
    void* output = nullptr;
    const void* extra = nullptr;  ///< The mask, or what an epilogue reads.
};

/// Memory that the caller provides, at any address.
struct Bytes {
    void* start = nullptr;
    size_t size = 0;
};

/// Checks a caller's arguments, and runs the tree on them.
class Plan {
public:
    Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
         const PlanOptions& options);

    const Shape& shape() const { return job_.shape; }
    double rtol() const { return rtol_; }
    /// What its kernels promise, which may be more than was asked.
    halconv_numerics numerics() const { return tree_->numerics(); }
    // These three are about the convolution with the most arithmetic.
    const Kernel& kernel() const { return verdicts_.front().kernel; }
    const std::string& reason() const { return reason_; }
    /// What was thought of each kernel, best first.
    const std::vector<Verdict>& verdicts() const { return verdicts_; }
    int64_t slices() const { return tree_->slices(); }
    double milliseconds() const { return tree_->milliseconds(); }
    /// The tree, each step before its children.
    std::vector<StepLine> steps() const;
    /// Of every kernel that it calls, helpers included.
    const std::vector<const halconv_kernel*>& descriptors() const { return descriptors_; }

    size_t workspace_size(bool prepared = false) const;
    void run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const;

    size_t prepared_size() const;
    void prepare(const void* weight, Bytes prepared, void* stream) const;
    /// Ignores `tensors.weight`.
    void run_prepared(const Tensors& tensors, Bytes prepared, Bytes workspace, void* stream) const;

private:
    void check_it_has_a_weight() const;
    /// Puts the addresses of the other tensors in the frame.
    void check_all_but_weight(ArgumentCheck& check, const Tensors& tensors, Frame& frame) const;
    size_t weight_copy_size() const {
        return weight_copier_ ? align_up(job_.weight.layout.span() * size_of(job_.weight.type)) : 0;
    }
    Frame prepared_frame(Address prepared, void* stream) const;

    Job job_;
    std::optional<Tensor> extra_;
    std::shared_ptr<const Device> device_;
    double rtol_;
    std::shared_ptr<const Step> tree_;
    /// Prepared weights stand for the caller's. If the tree has no copy of those, this makes one
    /// with the same strides.
    std::shared_ptr<const Step> weight_copier_;
    Scratch scratch_;
    std::vector<Verdict> verdicts_;
    std::string reason_;
    std::vector<const halconv_kernel*> descriptors_;
};

/// An indented line for each step, with its estimated time.
std::string format_steps(const std::vector<StepLine>& steps);

}  // namespace halconv::runtime
