// The arguments of every kernel that convolves. generators/halconv/operands.hpp explains them.
#pragma once

#include "kernels/call.hpp"
#include "problem/job.hpp"

namespace halconv::runtime {

/// Only a kernel that fixes up reads the first of these, and only the guard the rest.
struct FixUpArguments {
    int32_t blocks = 0;
    int32_t square_size = 0;
    int64_t square_rows = 0, square_columns = 0, reach_rows = 0, reach_columns = 0;
    float floor_over_rtol = 0;
};

/// Those for tensors that are as the kernel takes them. The output of a weight gradient has the
/// partial sums of one segment after another. Throws if a tensor is beyond 32-bit indices.
std::vector<Argument> convolution_arguments(const halconv_traits& traits, const Job& job,
                                            const FixUpArguments& fix_up = {});

/// A call with those arguments.
Call convolution_call(const Device& device, const Kernel& kernel, const Job& job,
                      const FixUpArguments& fix_up = {});

/// Runs such a call. `survey` is the address of the verdict that a GPU's fix-up kernel reads.
inline void convolve(const Call& call, const PerTensor<Address>& at, void* stream,
                     const Stages& stages, Address survey = placeholder(), Address extra = 0) {
    // A kernel may load a bias that it does not use. A dense weight is at least as long. So is one
    // pixel of a channels-last output, whose weight may have any strides.
    const Address stand_in = call.kernel().traits.channels_last != 0 ? at.output : at.weight;
    const Address bias = at.bias != 0 ? at.bias : stand_in;
    call({at.input, at.weight, bias, at.output, survey, at.output,
          extra != 0 ? extra : placeholder()},
         stream, stages);
}

}  // namespace halconv::runtime
