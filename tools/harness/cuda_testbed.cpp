#include "devices/cuda_driver.hpp"
#include "testbed.hpp"

namespace halconv::harness {

using runtime::cuda::Function;
using runtime::cuda::Handle;

namespace {

class CudaTestbed : public Testbed {
public:
    explicit CudaTestbed(int index) : Testbed(runtime::open_cuda(index)), scope_(*device) {
        create_event_(&start_, 0);
        create_event_(&stop_, 0);
    }
    CudaTestbed(const CudaTestbed&) = delete;
    CudaTestbed& operator=(const CudaTestbed&) = delete;
    ~CudaTestbed() override {
        destroy_event_.unchecked(start_);
        destroy_event_.unchecked(stop_);
    }

    Memory allocate(size_t bytes) const override {
        void* memory = nullptr;
        if (bytes > 0) allocate_(&memory, bytes);
        return {memory, free_.unchecked};
    }

    void copy(void* target, const void* source, size_t bytes) const override {
        synchronize_();
        if (bytes > 0) copy_(target, source, bytes);
        synchronize_();
    }

    void poison(void* memory, size_t bytes) const override {
        if (bytes > 0) fill_(memory, 0xff, bytes);
    }

    double time(const std::function<void()>& call) const override {
        // The flush also keeps the GPU busy while the host queues the call.
        constexpr size_t flush_bytes = size_t{256} << 20;
        if (!flush_) flush_ = allocate(flush_bytes);
        fill_(flush_.get(), 0, flush_bytes);
        record_(start_, nullptr);
        call();
        record_(stop_, nullptr);
        synchronize_();
        float milliseconds = 0;
        elapsed_(&milliseconds, start_, stop_);
        return milliseconds;
    }

private:
    runtime::Device::Scope scope_;
    Function<void**, size_t> allocate_{"cuMemAlloc_v2"};
    Function<void*> free_{"cuMemFree_v2"};
    Function<void*, const void*, size_t> copy_{"cuMemcpy"};
    Function<void*, unsigned char, size_t> fill_{"cuMemsetD8_v2"};
    Function<> synchronize_{"cuCtxSynchronize"};
    Function<Handle*, unsigned> create_event_{"cuEventCreate"};
    Function<Handle> destroy_event_{"cuEventDestroy_v2"};
    Function<Handle, Handle> record_{"cuEventRecord"};
    Function<float*, Handle, Handle> elapsed_{"cuEventElapsedTime"};
    Handle start_ = nullptr, stop_ = nullptr;
    mutable Memory flush_;
};

}  // namespace

std::unique_ptr<Testbed> open_cuda_testbed(int index) {
    return std::make_unique<CudaTestbed>(index);
}

}  // namespace halconv::harness
