// A problem bound to a device and its kernels: what halconv_plan is inside.
#pragma once

#include "execution/convolution.hpp"

namespace halconv::runtime {

/// Memory that the caller provides, at any address.
struct Bytes {
    void* start = nullptr;
    size_t size = 0;
};

/// Checks a caller's arguments, and runs the problem's convolutions. Only a strided input gradient
/// has more than one.
class Plan {
public:
    Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
         const PlanOptions& options);

    const Shape& shape() const { return shape_; }
    double rtol() const { return rtol_; }
    /// What its kernels promise, which may be more than was asked.
    halconv_numerics numerics() const;
    // These three are about the convolution with the most arithmetic.
    const Kernel& kernel() const { return parts_[main_].kernel(); }
    const std::string& reason() const { return parts_[main_].decision().reason; }
    /// What was thought of each kernel, best first.
    const std::vector<Verdict>& verdicts() const { return parts_[main_].decision().verdicts; }
    int64_t slices() const;
    size_t workspace_size(bool prepared = false) const;

    void run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const;

    size_t prepared_size() const;
    void prepare(const float* weight, Bytes prepared, void* stream) const;
    /// Ignores `tensors.weight`.
    void run_prepared(const Tensors& tensors, Bytes prepared, Bytes workspace, void* stream) const;

private:
    void plan_input_gradient(PlanOptions options);
    /// Of the outputs of a strided input gradient's convolutions, before they are interleaved.
    size_t phase_bytes() const;
    /// Those, and the gradients of padded images before they are folded.
    size_t reserved_bytes() const;
    void check_it_has_a_weight() const;
    /// `prepared` is null, or stands for the weight.
    void run_checked(const Tensors& tensors, char* prepared, char* workspace, void* stream) const;
    void run_phases(const Tensors& tensors, const Layout& output, char* prepared, char* workspace,
                    void* stream) const;
    /// A sum of no terms is its bias, or zero.
    void write_empty_sums(const Tensors& tensors, void* stream) const;

    Shape shape_;
    Layouts layouts_;
    std::shared_ptr<const Device> device_;
    double rtol_;
    std::vector<Convolution> parts_;
    size_t main_ = 0;
    std::optional<LoadedKernel> repacker_;

    /// An input gradient that takes a last pass goes this many images at a time, so that what the
    /// pass reads fits in the workspace. Otherwise it is 0.
    int64_t images_ = 0;
    struct Interleaving {
        Phases phases;
        LoadedKernel kernel;
    };
    std::optional<Interleaving> interleaving_;
    struct Folding {
        Layout padded;  ///< Of `images_` gradients.
        LoadedKernel kernel;
    };
    std::optional<Folding> folding_;
};

}  // namespace halconv::runtime
