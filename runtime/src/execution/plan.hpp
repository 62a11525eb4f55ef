// A problem bound to a device and a kernel: what halconv_plan is inside.
#pragma once

#include "execution/fixer.hpp"
#include "planning/decision.hpp"

namespace halconv::runtime {

/// Memory that the caller provides, at any address.
struct Bytes {
    void* start = nullptr;
    size_t size = 0;
};

/// Kernels see dense tensors of fewer than 2^31 elements. The plan gets them there: it repacks
/// other layouts through the workspace, and takes a large problem a slice at a time.
class Plan {
public:
    Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
         const PlanOptions& options);

    const Shape& shape() const { return shape_; }
    double rtol() const { return rtol_; }
    const Kernel& kernel() const { return verdicts().front().kernel; }
    const std::string& reason() const { return decision_.reason; }
    /// What was thought of each kernel, best first.
    const std::vector<Verdict>& verdicts() const { return decision_.verdicts; }
    int64_t slices() const { return slicing().slices(shape_); }
    size_t workspace_size(bool prepared = false) const {
        return slicing().workspace_size(prepared);
    }

    void run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const;

    /// Prepared weights are a dense copy, then the weight-only stages of each slice of channels.
    size_t prepared_size() const;
    void prepare(const float* weight, Bytes prepared, void* stream) const;
    /// Ignores `tensors.weight`.
    void run_prepared(const Tensors& tensors, Bytes prepared, Bytes workspace, void* stream) const;

private:
    const Slicing& slicing() const { return decision_.slicing; }
    void choose_and_load(const PlanOptions& options);
    /// With no input channels, each output is its bias, or zero.
    void write_empty_sums(const Tensors& tensors, void* stream) const;
    /// Gives `source` if it is dense, and else a copy in `room`.
    const float* densify(const float* source, const Layout& layout, char* room, void* stream) const;
    /// The weight is dense. `prepared` holds every slice's weight-only stages, or is null to
    /// compute them on the way.
    void run_slices(const Tensors& tensors, char* prepared, char* workspace, void* stream) const;
    /// Calls `visit(start)` for the first slice of each range of output channels.
    template <typename Visitor>
    void for_each_channel_slice(Visitor visit) const;

    Shape shape_;
    Layouts layouts_;
    std::shared_ptr<const Device> device_;
    std::optional<LoadedKernel> convolver_, repacker_;
    double rtol_;
    std::optional<Fixer> fixer_;
    Decision decision_;
};

}  // namespace halconv::runtime
