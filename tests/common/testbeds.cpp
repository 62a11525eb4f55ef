#include "testbeds.hpp"

#ifdef HALCONV_HAS_CUDA
extern "C" const halconv_kernel* const halconv_opencl_kernels[];
#endif

namespace halconv::tests {

namespace {

template <typename Open>
Bed try_to_open(Open open) {
    try {
        return {open(), ""};
    } catch (const Error& error) {
        return {nullptr, error.what()};
    }
}

std::unique_ptr<Testbed> open_pocl() {
#ifdef HALCONV_HAS_CUDA
    for (const auto* twin = halconv_opencl_kernels; *twin != nullptr; ++twin) {
        runtime::register_kernel(**twin);
    }
    return harness::open_pocl_testbed();
#else
    throw Error(HALCONV_UNSUPPORTED, "this build has no CUDA kernels");
#endif
}

}  // namespace

const Bed& cpu() {
    static const Bed bed = try_to_open([] { return harness::open_testbed("cpu"); });
    return bed;
}

const Bed& cuda() {
    static const Bed bed = try_to_open([] { return harness::open_testbed("cuda"); });
    return bed;
}

const Bed& gpu_or_pocl() {
    if (cuda().testbed) return cuda();
    static const Bed* const bed = new Bed(try_to_open(open_pocl));  // PoCL unloads before statics.
    return *bed;
}

}  // namespace halconv::tests
