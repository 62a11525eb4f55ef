// A problem bound to a device and a kernel: what halconv_plan is inside.
#pragma once

#include "call.hpp"
#include "choice.hpp"

namespace halconv::runtime {

struct PlanOptions {
    halconv_numerics numerics = HALCONV_ORDERED;
    std::string kernel;                                  ///< Empty to let the plan choose.
    size_t workspace_limit = 0;                          ///< As in halconv_options.
    std::vector<Kernel> kernels = registered_kernels();  ///< Those to choose from.
};

/// Kernels see dense tensors of fewer than 2^31 elements. The plan gets them there: it repacks
/// other layouts through the workspace, and takes a large batch a slice of images at a time.
class Plan {
public:
    Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
         const PlanOptions& options);

    const Shape& shape() const { return shape_; }
    const Kernel& kernel() const { return convolver_->kernel; }
    const std::string& reason() const { return reason_; }
    /// What was thought of each kernel, best first.
    const std::vector<Verdict>& verdicts() const { return verdicts_; }
    size_t workspace_size() const { return slicing_.workspace_size(); }

    void run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const;

private:
    /// How many images go at once, and the bytes of each piece of the workspace.
    struct Slicing {
        int64_t images = 0;
        size_t input = 0, weight = 0, bias = 0, output = 0, scratch = 0;

        size_t workspace_size() const;
    };

    void choose(const PlanOptions& options);
    int64_t most_images() const;
    /// The largest slices within the limit, or else slices of one image.
    Slicing slice(const Kernel& kernel, size_t limit) const;
    void check_arguments(const Tensors& tensors, const void* workspace, size_t size) const;

    Shape shape_;
    Layout input_, weight_, bias_, output_;
    std::shared_ptr<const Device> device_;
    std::optional<LoadedKernel> convolver_, repacker_;
    Slicing slicing_;
    std::vector<Verdict> verdicts_;
    std::string reason_;
};

}  // namespace halconv::runtime
