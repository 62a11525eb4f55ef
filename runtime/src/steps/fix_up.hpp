// Computes the outputs that are *marked*, by being NaN or Inf, with the bits of `ordered`:
//
//     an FFT                      marks where its input held a NaN or an Inf
//     an FFT, and then the guard  marks the outputs that may not be within rtol too
//     a mask                      marks the outputs that the caller wants
//
// In the last two cases, a kernel then lists the marks and computes those that are scattered. Last,
// a direct kernel computes the tiles that still hold a mark. Before it, a survey reads a few
// outputs to learn whether there are any such tiles.
#pragma once

#include "kernels/convolution_arguments.hpp"
#include "steps/step.hpp"

namespace halconv::runtime {

struct ListsChoice {
    Kernel kernel;
    double milliseconds_per_flop = 0;  ///< For each operation of the whole convolution.
};

struct FixUpKernels {
    Kernel tiles;
    std::optional<ListsChoice> lists;
    std::optional<Kernel> guard;
};

class FixUp : public Step {
public:
    /// After an FFT. The job's tensors are dense. `floor_over_rtol` is the guard's threshold, and
    /// `phased_output` is Polyphase's, if the child is one.
    FixUp(const Device& device, const Job& job, const halconv_traits& fft,
          const FixUpKernels& kernels, double floor_over_rtol, StepPtr child,
          std::optional<size_t> phased_output);
    /// For the job's mask. Its price is that of the worst case, in which the tiles compute every
    /// output and take `tiles_milliseconds`.
    FixUp(const Device& device, const Job& job, const FixUpKernels& kernels,
          double tiles_milliseconds);

    void run(const Frame& frame) const override;

private:
    std::string text() const override;
    /// The survey reads one output in each `step_y` rows and `step_x` columns of `surveyed`.
    struct Survey {
        Shape surveyed;
        int64_t step_y, step_x;
    };
    void add_calls(const Device& device, const Job& job, const FixUpKernels& kernels,
                   const Survey& sample, FixUpArguments arguments);

    enum { survey, tiles, lists, guard };  ///< The order of its calls.
    bool on_gpu_;
    std::optional<size_t> surveyed_;  ///< Where the survey looks, if not at the output.
    std::array<size_t, 4> weights_bytes_{};
};

}  // namespace halconv::runtime
