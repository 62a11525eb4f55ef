// One kernel, run over all of a problem.
#pragma once

#include "execution/fixer.hpp"
#include "execution/phased_fft.hpp"
#include "planning/decision.hpp"

namespace halconv::runtime {

/// Kernels see dense tensors of fewer than 2^31 elements. This gets them there: it repacks other
/// layouts through the workspace, and takes a large problem a slice at a time.
///
/// The device must outlive it, and be in scope. Its arguments have been checked, and its memory is
/// aligned.
class Convolution {
public:
    /// A forward problem or a weight gradient; or any problem with no arithmetic.
    Convolution(const Shape& shape, const Device& device, const PlanOptions& options);
    /// One of an input gradient's convolutions. It takes the caller's weight, and flips it.
    Convolution(const PhasePart& part, const Device& device, const PlanOptions& options);

    const Decision& decision() const { return decision_; }
    const Kernel& kernel() const { return decision_.verdicts.front().kernel; }
    const Shape& shape() const { return decision_.shape; }
    const Slicing& slicing() const { return decision_.slicing; }

    /// Prepared weights are a dense copy, then the weight-only stages of each slice of channels.
    size_t prepared_size() const;
    void prepare(const float* weight, char* prepared, void* stream) const;

    /// With `prepared` weights, `tensors.weight` is not read. A part of an input gradient may be
    /// run on fewer `images` than it was planned for; 0 means all.
    void run(Tensors tensors, char* prepared, char* workspace, void* stream,
             int64_t images = 0) const;

private:
    Convolution(const Shape& shape, const Layouts& layouts, const Device& device,
                const PlanOptions& options);

    /// Gives `source` if it is dense, and else a copy in `room`.
    const float* densify(const float* source, const Layout& layout, char* room, void* stream) const;
    void copy_weight(const float* weight, float* copy, void* stream) const;
    /// These two take dense tensors. The first gives where the kernel's own output is.
    const float* run_kernel(const Shape& slice, const Tensors& tensors, const Stages& stages,
                            void* stream) const;
    void run_slice(Shape slice, Tensors tensors, const Stages& stages, char* partial_sums,
                   void* stream) const;
    /// Calls `visit(start)` for the first slice of each range of output channels.
    template <typename Visitor>
    void for_each_channel_slice(Visitor visit) const;

    const Device* device_;
    Decision decision_;
    LoadedKernel convolver_, repacker_;
    std::optional<PhasePart> part_;
    std::optional<LoadedKernel> flipper_, adder_, extender_;
    std::optional<PhasedFft> phased_;
    std::optional<Fixer> fixer_;
    bool kernel_clamps_ = false;  ///< Or else a pass of its own does.
};

}  // namespace halconv::runtime
