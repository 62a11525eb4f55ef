#include "execution/hooks.hpp"

#include <HalideRuntime.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "error.hpp"
#include "execution/float_environment.hpp"
#include "execution/task_memory.hpp"
#include "problem/shape.hpp"

namespace halconv::runtime {

namespace {

thread_local const StageListener* listener = nullptr;

class Call : public halconv_call {
public:
    explicit Call(const Run& run)
        : halconv_call{on_begin_stage,  on_launch,      on_parallel_for,
                       on_place_buffer, on_place_array, on_allocate,
                       on_release,      on_fail,        on_describe_stage},
          run_(run) {}

    Scratch execute(std::span<void*> arguments) {
        TaskMemory memory;  // For what is allocated outside any parallel loop.
        halconv_call* self = this;
        arguments.front() = static_cast<void*>(&self);
        const int status = run_.kernel.descriptor->pipeline(arguments.data());
        if (failure_) std::rethrow_exception(failure_);
        if (status == halide_error_code_out_of_memory) throw std::bad_alloc();
        if (status != 0)
            throw Error(HALCONV_INTERNAL_ERROR, text(run_.kernel.name(), " gave ", status));
        return used_;
    }

private:
    /// Runs a hook's body. An exception cannot cross the pipeline, so it waits for `execute`.
    template <typename Body>
    static int guarded(halconv_call* call, Body body) noexcept {
        Call& self = *static_cast<Call*>(call);
        try {
            body(self);
            return 0;
        } catch (...) {
            const std::lock_guard lock(self.mutex_);
            if (!self.failure_) self.failure_ = std::current_exception();
            return halide_error_code_generic_error;
        }
    }

    void* take_scratch(double elements, bool of_weights) {
        if (elements > static_cast<double>(max_elements)) {
            unsupported("an intermediate result would have more than ", max_elements, " elements");
        }
        of_weights = of_weights && !run_.stages.one_room;
        size_t& used = of_weights ? used_.weights : used_.others;
        const size_t offset = used;
        used += align_up(static_cast<size_t>(elements) * sizeof(float));
        void* const room = of_weights ? run_.stages.weights_room : run_.stages.others_room;
        if (room == nullptr && !run_.stages.others) return placeholder();
        if (used > (of_weights ? run_.stages.room.weights : run_.stages.room.others)) {
            unsupported(run_.kernel.name(), " needs more workspace for a smaller slice");
        }
        return static_cast<char*>(room) + offset;
    }

    static int on_begin_stage(halconv_call* call, int of_weights) {
        Call& self = *static_cast<Call*>(call);
        self.live_ = of_weights != 0 ? self.run_.stages.of_weights : self.run_.stages.others;
        return self.live_ ? 1 : 0;
    }

    static int on_describe_stage(halconv_call* call, const char* name, const char* funcs,
                                 double bytes) {
        if (listener == nullptr || !static_cast<Call*>(call)->live_) return 0;
        return guarded(call, [&](Call& self) { listener->hear({self.run_, name, funcs, bytes}); });
    }

    static int on_launch(halconv_call* call, int entry, const int32_t* shape, const size_t* sizes,
                         void** arguments, const int8_t* is_buffer) {
        if (!static_cast<Call*>(call)->live_ || shape[0] <= 0 || shape[1] <= 0 || shape[2] <= 0)
            return 0;
        return guarded(call, [&](Call& self) {
            self.run_.device.launch({self.run_.functions->at(entry), shape, sizes, arguments,
                                     is_buffer, self.run_.stream});
        });
    }

    void check_for_stop() const {
        if (std::this_thread::get_id() == caller_ && run_.device.should_stop()) {
            throw Error(HALCONV_INTERRUPTED, "the call was interrupted");
        }
    }

    static int on_parallel_for(halconv_call* call, halconv_task task, int min, int extent,
                               uint8_t* closure) {
        std::atomic<int> status = 0, next = 0;
        const int threads = std::min(static_cast<Call*>(call)->run_.threads, extent);
        // Threads take shrinking runs of tasks: long ones keep them out of each other's cache
        // lines, and short ones let them finish together.
        const auto work = [&](int /*thread*/) {
            const DefaultFloatEnvironment environment;
            TaskMemory memory;
            for (int first = next; first < extent && status == 0;) {
                const int end = first + 1 + (extent - first) / (8 * threads);
                if (!next.compare_exchange_weak(first, end)) continue;
                for (; first < end && status == 0; ++first) {
                    int failed = guarded(call, [](Call& self) { self.check_for_stop(); });
                    if (failed == 0) failed = task(call, min + first, closure);
                    if (failed != 0) status = failed;
                }
            }
        };
        const int own_status = guarded(
            call, [&](Call& self) { self.run_.device.run_threads(threads, std::cref(work)); });
        return own_status != 0 ? own_status : status.load();
    }

    static int on_place_buffer(halconv_call* call, halide_buffer_t* buffer, int of_weights) {
        if (buffer->device != 0) return 0;
        return guarded(call, [&](Call& self) {
            double elements = std::max(buffer->type.bytes() / 4, 1);
            for (int axis = 0; axis < buffer->dimensions; ++axis)
                elements *= buffer->dim[axis].extent;
            buffer->device =
                reinterpret_cast<uintptr_t>(self.take_scratch(elements, of_weights != 0));
        });
    }

    static void* on_place_array(halconv_call* call, uint64_t bytes, int of_weights) {
        void* memory = nullptr;
        const uint64_t floats = (bytes + 3) / 4;
        guarded(call, [&](Call& self) {
            memory = self.take_scratch(static_cast<double>(floats), of_weights != 0);
        });
        return memory;
    }

    static void* on_allocate(halconv_call* call, uint64_t bytes) {
        void* memory = nullptr;
        guarded(call, [&](Call&) {
            if (bytes / sizeof(float) > max_elements) {
                unsupported("one task would need ", bytes, " bytes, beyond 32-bit indices");
            }
            memory = TaskMemory::current().push(bytes);
        });
        return memory;
    }

    static int on_release(halconv_call* /*call*/, void* /*memory*/) {
        TaskMemory::current().pop();
        return 0;
    }

    static int on_fail(halconv_call* call, const char* message) {
        return guarded(call, [&](Call&) { unsupported("its schedule fails a check: ", message); });
    }

    const Run& run_;
    const std::thread::id caller_ = std::this_thread::get_id();
    bool live_ = false;  ///< Whether the current stage is wanted.
    Scratch used_;
    std::mutex mutex_;
    std::exception_ptr failure_;
};

}  // namespace

StageListener::StageListener(std::function<void(const StageStart&)> hear) : hear(std::move(hear)) {
    listener = this;
}

StageListener::~StageListener() { listener = nullptr; }

Scratch run_pipeline(const Run& run, std::span<void*> arguments) {
    std::optional<DefaultFloatEnvironment> environment;
    if (!run.device.info.gpu) environment.emplace();
    return Call(run).execute(arguments);
}

float* placeholder() {
    alignas(workspace_alignment) static float nothing;
    return &nothing;
}

}  // namespace halconv::runtime
