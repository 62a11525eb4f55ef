// Runs an FFT kernel, with the copies around it that problem/polyphase.hpp asks for.
#pragma once

#include "execution/call.hpp"

namespace halconv::runtime {

/// Scratch memory for the kernel and the copies. Throws if they cannot take the problem.
Scratch phased_scratch(const Device& device, const Kernel& fft, const Shape& shape);

class PhasedFft {
public:
    /// The device must outlive it, and be in scope.
    explicit PhasedFft(const Device& device);

    /// As `convolve`. Gives where the kernel's own output is. If that is in the stages' room, it is
    /// not in the first `workspace_alignment` bytes.
    const float* run(const LoadedKernel& fft, const Shape& shape, const Tensors& tensors,
                     Stages stages, void* stream) const;

private:
    std::reference_wrapper<const Device> device_;
    LoadedKernel splitter_, joiner_;
};

}  // namespace halconv::runtime
