#include "call.hpp"

#include <HalideRuntime.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <set>

#include "error.hpp"
#include "thread_pool.hpp"

namespace halconv::runtime {

namespace {

/// Stands for the address of whatever the stages that run do not touch.
float* placeholder() {
    alignas(workspace_alignment) static float nothing;
    return &nothing;
}

/// A halide_buffer_t of floats. Host and device hold the same address: a kernel uses one of them.
class Buffer {
public:
    /// Dense, innermost axis first.
    Buffer(const float* data, std::initializer_list<int64_t> extents) : Buffer(data) {
        int64_t stride = 1;
        for (const int64_t extent : extents) {
            add_axis(extent, stride);
            stride *= extent;
        }
    }

    Buffer(const float* data, const Layout& layout) : Buffer(data) {
        for (int axis = 3; axis >= 0; --axis) add_axis(layout.extents[axis], layout.strides[axis]);
    }

    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() = default;

    void* argument() { return &buffer_; }

private:
    explicit Buffer(const float* data) {
        if (data == nullptr) data = placeholder();
        buffer_.host = reinterpret_cast<uint8_t*>(const_cast<float*>(data));
        buffer_.device = reinterpret_cast<uintptr_t>(data);
        buffer_.type = halide_type_of<float>();
        buffer_.dim = axes_.data();
    }

    void add_axis(int64_t extent, int64_t stride) {
        axes_[buffer_.dimensions++] = {0, static_cast<int32_t>(extent),
                                       static_cast<int32_t>(stride)};
    }

    halide_buffer_t buffer_{};
    std::array<halide_dimension_t, 5> axes_;
};

// Work is counted in floating-point operations. Waking a thread takes as long as about this many.
constexpr double work_per_thread = 3e6;
constexpr double work_per_element = 30;  // Of reading or writing one.

class Call : public halconv_call {
public:
    Call(const Device& device, const Kernel& kernel, const std::vector<void*>* functions,
         const Stages& stages, void* stream, double work)
        : halconv_call{on_begin_stage, on_launch,   on_parallel_for, on_place_buffer,
                       on_place_array, on_allocate, on_release,      on_fail},
          device_(device),
          kernel_(kernel),
          functions_(functions),
          stages_(stages),
          stream_(stream),
          threads_(static_cast<int>(
              std::min<double>(device.info.processors, 1 + work / work_per_thread))) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
        for (void* memory : allocated_) std::free(memory);  // Left by a task that failed.
    }

    /// Gives the bytes of scratch that the pipeline took.
    template <typename... Arguments>
    Scratch run(Arguments... arguments) {
        halconv_call* self = this;
        std::array<void*, sizeof...(arguments) + 1> list{static_cast<void*>(&self), arguments...};
        const int status = kernel_.descriptor->pipeline(list.data());
        if (failure_) std::rethrow_exception(failure_);
        if (status == halide_error_code_out_of_memory) throw std::bad_alloc();
        if (status != 0)
            throw Error(HALCONV_INTERNAL_ERROR, text(kernel_.name(), " gave ", status));
        return used_;
    }

private:
    /// Runs a hook's body. An exception cannot cross the pipeline, so it waits here for `run`.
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
        size_t& used = of_weights ? used_.weights : used_.others;
        const size_t offset = used;
        used += align_up(static_cast<size_t>(elements) * sizeof(float));
        void* const room = of_weights ? stages_.weights_room : stages_.others_room;
        if (room == nullptr && !stages_.others) return placeholder();
        if (used > (of_weights ? stages_.room.weights : stages_.room.others)) {
            unsupported(kernel_.name(), " needs more workspace for a smaller slice");
        }
        return static_cast<char*>(room) + offset;
    }

    static int on_begin_stage(halconv_call* call, int of_weights) {
        Call& self = *static_cast<Call*>(call);
        self.live_ = of_weights != 0 ? self.stages_.of_weights : self.stages_.others;
        return self.live_ ? 1 : 0;
    }

    static int on_launch(halconv_call* call, int entry, const int32_t* shape, const size_t* sizes,
                         void** arguments, const int8_t* is_buffer) {
        if (!static_cast<Call*>(call)->live_ || shape[0] <= 0 || shape[1] <= 0 || shape[2] <= 0)
            return 0;
        return guarded(call, [&](Call& self) {
            self.device_.launch(
                {self.functions_->at(entry), shape, sizes, arguments, is_buffer, self.stream_});
        });
    }

    static int on_parallel_for(halconv_call* call, halconv_task task, int min, int extent,
                               uint8_t* closure) {
        std::atomic<int> status = 0;
        const int own_status = guarded(call, [&](Call& self) {
            runtime::parallel_for(extent, self.threads_, [&](int index) {
                if (const int failed = task(call, min + index, closure); failed != 0)
                    status = failed;
            });
        });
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
        guarded(call, [&](Call& self) {
            if (bytes / sizeof(float) > max_elements) {
                unsupported("one task would need ", bytes, " bytes, beyond 32-bit indices");
            }
            std::unique_ptr<void, decltype(&std::free)> block(
                std::aligned_alloc(workspace_alignment, align_up(bytes + 1)), std::free);
            if (!block) throw std::bad_alloc();
            const std::lock_guard lock(self.mutex_);
            self.allocated_.insert(block.get());
            memory = block.release();
        });
        return memory;
    }

    static int on_release(halconv_call* call, void* memory) {
        return guarded(call, [&](Call& self) {
            const std::lock_guard lock(self.mutex_);
            self.allocated_.erase(memory);
            std::free(memory);
        });
    }

    static int on_fail(halconv_call* call, const char* message) {
        return guarded(call, [&](Call&) { unsupported("its schedule fails a check: ", message); });
    }

    const Device& device_;
    const Kernel& kernel_;
    const std::vector<void*>* functions_;  ///< Null in a dry run.
    Stages stages_;
    bool live_ = false;  ///< Whether the current stage is wanted.
    Scratch used_;
    void* stream_;
    int threads_;
    std::mutex mutex_;
    std::set<void*> allocated_;
    std::exception_ptr failure_;
};

Scratch run_convolution(Call& call, const Kernel& kernel, const Shape& s, const Tensors& tensors) {
    Buffer input(tensors.input, {s.width, s.height, s.group_inputs(), s.groups, s.batch});
    Buffer weight(tensors.weight, {s.terms(), s.group_outputs(), s.groups});
    // A kernel may load a bias that it does not use, and the weight is at least as long.
    Buffer bias(s.has_bias != 0 ? tensors.bias : tensors.weight, {s.group_outputs(), s.groups});
    const bool flat = kernel.traits.index_space != HALCONV_SPACE_WINDOWED;
    Buffer output(tensors.output,
                  {flat ? s.output_width * s.output_height : s.output_width,
                   flat ? 1 : s.output_height, s.group_outputs(), s.groups, s.batch});

    const auto narrow = [](auto... values) { return std::array{static_cast<int32_t>(values)...}; };
    auto scalars =
        narrow(s.filter_height, s.filter_width, s.stride_y, s.stride_x, s.dilation_y, s.dilation_x,
               s.pad_top, s.pad_left, s.output_height, s.output_width, s.has_bias);
    float zero = 0;
    return std::apply(
        [&](auto&... scalar) {
            return call.run(input.argument(), weight.argument(), bias.argument(), &scalar..., &zero,
                            output.argument());
        },
        scalars);
}

}  // namespace

Scratch scratch_needed(const Device& device, const Kernel& kernel, const Shape& shape) {
    Call call(device, kernel, nullptr, {}, nullptr, 0);
    return run_convolution(call, kernel, shape, {});
}

void convolve(const Device& device, const LoadedKernel& loaded, const Shape& shape,
              const Tensors& tensors, const Stages& stages, void* stream) {
    const int64_t elements = element_count(shape.input_extents()) +
                             element_count(shape.weight_extents()) +
                             element_count(shape.output_extents());
    Call call(device, loaded.kernel, &loaded.functions, stages, stream,
              shape.flops() + work_per_element * static_cast<double>(elements));
    run_convolution(call, loaded.kernel, shape, tensors);
}

void repack(const Device& device, const LoadedKernel& repacker, const float* source,
            const Layout& from, float* target, const Layout& to, void* stream) {
    Buffer in(source, from), out(target, to);
    Call(device, repacker.kernel, &repacker.functions, {.others = true}, stream,
         work_per_element * static_cast<double>(element_count(to.extents)))
        .run(in.argument(), out.argument());
}

}  // namespace halconv::runtime
