// Runs the kernels that follow an FFT. planning/fix_up.hpp says what they are.
#pragma once

#include "execution/call.hpp"
#include "planning/fix_up.hpp"

namespace halconv::runtime {

class Fixer {
public:
    /// The device must outlive it.
    Fixer(const Device& device, const Kernel& fft, const FixUp& kernels, double rtol);

    /// Makes it ready to run. The device must be in scope.
    void load();

    /// It needs none of the FFT's intermediate results, so this may be the same memory.
    size_t scratch_size(const Shape& shape) const;
    /// `phases` is the FFT kernel's own output. It may lie in `scratch`, as PhasedFft leaves it.
    void run(const Shape& shape, const Tensors& tensors, const float* phases, char* scratch,
             size_t size, void* stream) const;

private:
    FixUpArguments arguments(const Shape& shape) const;

    std::reference_wrapper<const Device> device_;
    halconv_traits fft_;
    LoadedKernel survey_, tiles_;
    std::optional<LoadedKernel> guard_;
    double rtol_;
};

}  // namespace halconv::runtime
