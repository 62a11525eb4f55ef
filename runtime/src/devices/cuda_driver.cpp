#include "devices/cuda_driver.hpp"

#include <dlfcn.h>

#include "error.hpp"

namespace halconv::runtime::cuda {

void* find_symbol(const char* name) {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        device_error("CUDA is not available: the NVIDIA driver (libcuda.so.1) is not installed");
    }
    void* const symbol = dlsym(library, name);
    if (symbol == nullptr) {
        device_error("the NVIDIA driver lacks ", name,
                     ": halconv needs a driver for CUDA 12 or later");
    }
    return symbol;
}

void check(Result result, const char* call) {
    if (result == success) return;
    const char* complaint = nullptr;
    Function<Result, const char**>("cuGetErrorString").unchecked(result, &complaint);
    throw Error(result == out_of_memory ? HALCONV_OUT_OF_MEMORY : HALCONV_DEVICE_ERROR,
                text("CUDA failed in ", call, ": ", complaint != nullptr ? complaint : "unknown",
                     " (error ", result, ")"));
}

const Driver& driver() {
    static const Driver instance = [] {
        const Driver found;
        found.init(0);
        return found;
    }();
    return instance;
}

}  // namespace halconv::runtime::cuda
