#include "devices/cuda_driver.hpp"
#include "testbed.hpp"

namespace halconv::harness {

using runtime::cuda::Function;

namespace {

class CudaTestbed : public Testbed {
public:
    explicit CudaTestbed(int index) : Testbed(runtime::open_cuda(index)), scope_(*device) {}
    CudaTestbed(const CudaTestbed&) = delete;
    CudaTestbed& operator=(const CudaTestbed&) = delete;
    ~CudaTestbed() override { rig_.reset(); }  // While the device is still in scope.

    Memory allocate(size_t bytes) const override { return rig_->allocate(bytes); }

    void copy(void* target, const void* source, size_t bytes) const override {
        synchronize_();
        if (bytes > 0) copy_(target, source, bytes);
        synchronize_();
    }

private:
    runtime::Device::Scope scope_;
    Function<void*, const void*, size_t> copy_{"cuMemcpy"};
    Function<> synchronize_{"cuCtxSynchronize"};
};

}  // namespace

std::unique_ptr<Testbed> open_cuda_testbed(int index) {
    return std::make_unique<CudaTestbed>(index);
}

}  // namespace halconv::harness
