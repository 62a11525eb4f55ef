// Stands in for the CUDA device in libhalconv_cpu.a.
#include "devices/device.hpp"
#include "error.hpp"

extern "C" const halconv_kernel* const halconv_cuda_kernels[] = {nullptr};

namespace halconv::runtime {

std::shared_ptr<const Device> open_cuda(int /*index*/) {
    device_error(
        "CUDA is not available: this program links libhalconv_cpu.a; link "
        "libhalconv_cuda.a (halconv::halconv) instead");
}

const halconv_kernel* const* cuda_helpers() { return nullptr; }

std::vector<int> cuda_architectures() { return {open_cuda(0)->info.architecture}; }

uint64_t cuda_context_id(int /*index*/) { return 0; }

}  // namespace halconv::runtime
