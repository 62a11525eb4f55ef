#include "kernels/hooks.hpp"

#include <HalideRuntime.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "error.hpp"
#include "kernels/float_environment.hpp"
#include "kernels/task_memory.hpp"
#include "problem/shape.hpp"

namespace halconv::runtime {

namespace {

class PipelineRun : public halconv_call {
public:
    explicit PipelineRun(const Run& run)
        : halconv_call{hook<&PipelineRun::on_begin_stage>,   hook<&PipelineRun::on_launch>,
                       hook<&PipelineRun::on_parallel_for>,  hook<&PipelineRun::on_place_buffer>,
                       hook<&PipelineRun::on_place_array>,   hook<&PipelineRun::on_allocate>,
                       hook<&PipelineRun::on_release>,       hook<&PipelineRun::on_fail>,
                       hook<&PipelineRun::on_describe_stage>},
          run_(run) {}

    Intermediates execute(std::span<void*> arguments) {
        TaskMemory memory;  // For what is allocated outside any parallel loop.
        halconv_call* self = this;
        arguments.front() = static_cast<void*>(&self);
        const int status = run_.kernel.descriptor->pipeline(arguments.data());
        if (failure_) std::rethrow_exception(failure_);
        if (status == halide_error_code_out_of_memory) throw std::bad_alloc();
        if (status != 0)
            throw Error(HALCONV_INTERNAL_ERROR, text(run_.kernel.name(), " gave ", status));
        return {weights_.size(), others_.size()};
    }

private:
    /// A member function, as a pipeline calls it. An exception cannot cross the pipeline, so it
    /// waits for `execute`, and the pipeline gets an error code or a null pointer.
    template <auto member, typename Result, typename... Arguments>
    static Result hook(halconv_call* call, Arguments... arguments) noexcept {
        PipelineRun& self = *static_cast<PipelineRun*>(call);
        try {
            return (self.*member)(arguments...);
        } catch (...) {
            const std::lock_guard lock(self.mutex_);
            if (!self.failure_) self.failure_ = std::current_exception();
            if constexpr (std::is_same_v<Result, int>) return halide_error_code_generic_error;
            return {};
        }
    }

    Address take_room(double elements, size_t element_size, bool of_weights) {
        if (elements > static_cast<double>(max_elements)) {
            unsupported("an intermediate result would have more than ", max_elements, " elements");
        }
        const size_t offset =
            (of_weights ? weights_ : others_).take(static_cast<size_t>(elements) * element_size);
        const Address room = of_weights ? run_.stages.weights_room : run_.stages.others_room;
        return room != 0 ? room + offset : placeholder();
    }

    int on_begin_stage(int of_weights) {
        live_ = of_weights != 0 ? run_.stages.of_weights : run_.stages.others;
        return live_ ? 1 : 0;
    }

    int on_describe_stage(const char* name, const char* funcs, double bytes) {
        if (stage_listener != nullptr && live_) (*stage_listener)({run_, name, funcs, bytes});
        return 0;
    }

    int on_launch(int entry, const int32_t* shape, const size_t* sizes, void** arguments,
                  const int8_t* kinds) {
        if (!live_ || shape[0] <= 0 || shape[1] <= 0 || shape[2] <= 0) return 0;
        run_.device.launch(
            {run_.functions->at(entry), shape, sizes, arguments, kinds, run_.stream});
        return 0;
    }

    int run_task(halconv_task task, int index, uint8_t* closure) {
        if (std::this_thread::get_id() == caller_ && run_.device.should_stop())
            throw Error(HALCONV_INTERRUPTED, "the call was interrupted");
        return task(this, index, closure);
    }

    int on_parallel_for(halconv_task task, int min, int extent, uint8_t* closure) {
        std::atomic<int> status = 0, next = 0;
        const int threads = std::min(run_.threads, extent);
        // Threads take shrinking runs of tasks: long ones keep them out of each other's cache
        // lines, and short ones let them finish together.
        const auto work = [&](int /*thread*/) {
            const DefaultFloatEnvironment environment;
            TaskMemory memory;
            for (int first = next; first < extent && status == 0;) {
                const int end = first + 1 + (extent - first) / (8 * threads);
                if (!next.compare_exchange_weak(first, end)) continue;
                for (; first < end && status == 0; ++first) {
                    const int failed =
                        hook<&PipelineRun::run_task, int>(this, task, min + first, closure);
                    if (failed != 0) status = failed;
                }
            }
        };
        run_.device.run_threads(threads, std::cref(work));
        return status;
    }

    int on_place_buffer(halide_buffer_t* buffer, int of_weights) {
        if (buffer->device != 0) return 0;
        double elements = 1;
        for (int axis = 0; axis < buffer->dimensions; ++axis) elements *= buffer->dim[axis].extent;
        buffer->device = take_room(elements, buffer->type.bytes(), of_weights != 0);
        return 0;
    }

    void* on_place_array(uint64_t bytes, int of_weights) {
        // The hook is not told the element type, so the limit is held as if for 32-bit words.
        const uint64_t words = (bytes + 3) / 4;
        const Address memory = take_room(static_cast<double>(words), 4, of_weights != 0);
        return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
    }

    void* on_allocate(uint64_t bytes) {
        if (bytes / sizeof(float) > max_elements)
            unsupported("one task would need ", bytes, " bytes, beyond 32-bit indices");
        return TaskMemory::current().push(bytes);
    }

    int on_release(void* /*memory*/) {
        TaskMemory::current().pop();
        return 0;
    }

    int on_fail(const char* message) { unsupported("its schedule fails a check: ", message); }

    const Run& run_;
    const std::thread::id caller_ = std::this_thread::get_id();
    bool live_ = false;  ///< Whether the current stage is wanted.
    Arena weights_, others_;
    std::mutex mutex_;
    std::exception_ptr failure_;
};

}  // namespace

Intermediates run_pipeline(const Run& run, std::span<void*> arguments) {
    std::optional<DefaultFloatEnvironment> environment;
    if (!run.device.info.gpu) environment.emplace();
    return PipelineRun(run).execute(arguments);
}

Address placeholder() {
    alignas(workspace_alignment) static float nothing;
    return reinterpret_cast<Address>(&nothing);
}

}  // namespace halconv::runtime
