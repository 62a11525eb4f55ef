#include "kernels/call.hpp"

#include <algorithm>
#include <bit>

#include "error.hpp"

namespace halconv::runtime {

namespace {

constexpr size_t most_buffers = 8, most_arguments = 63;

int threads_for(const Device& device, const Call::Work& work) {
    constexpr double flops_per_thread = 3e6;  // Waking a thread takes as long as about this many,
    constexpr double flops_per_element = 30;  // and reading or writing an element as this many.
    const double flops = work.flops + flops_per_element * work.elements;
    return static_cast<int>(std::min<double>(device.info.processors, 1 + flops / flops_per_thread));
}

/// Pipelines take both kinds of 16-bit float as integers.
halide_type_t halide_type(ElementType type) {
    return {size_of(type) <= 2 ? halide_type_uint : halide_type_float,
            static_cast<uint8_t>(8 * size_of(type))};
}

/// A pipeline reads a scalar from the low bytes.
int64_t bits_of(double real, int32_t kind) {
    static_assert(std::endian::native == std::endian::little);
    return kind == HALCONV_ARGUMENT_DOUBLE ? std::bit_cast<int64_t>(real)
                                           : std::bit_cast<int32_t>(static_cast<float>(real));
}

}  // namespace

Buffer::Buffer(ElementType type, std::initializer_list<int64_t> extents) : type(type) {
    int64_t stride = 1;
    for (const int64_t extent : extents) {
        axes.at(dimensions++) = {0, static_cast<int32_t>(extent), static_cast<int32_t>(stride)};
        stride *= extent;
    }
}

Buffer::Buffer(ElementType type, std::span<const int64_t> extents, std::span<const int64_t> strides)
    : type(type), dimensions(static_cast<int>(extents.size())) {
    for (int i = 0; i < dimensions; ++i)
        axes.at(i) = {0, static_cast<int32_t>(extents[i]), static_cast<int32_t>(strides[i])};
}

Buffer::Buffer(const Tensor& tensor)
    : Buffer(tensor.type, tensor.layout.extents, tensor.layout.strides) {
    std::reverse(axes.begin(), axes.begin() + dimensions);
}

Call::Call(const Device& device, Kernel kernel, const std::vector<Argument>& arguments, Work work)
    : device_(&device), kernel_(std::move(kernel)), threads_(threads_for(device, work)) {
    for (const Argument& argument : arguments) {
        if (const auto* buffer = std::get_if<Buffer>(&argument.value)) buffers_.push_back(*buffer);
    }
    for (const auto* wanted = kernel_.descriptor->arguments; wanted->name != nullptr; ++wanted) {
        const auto found = std::ranges::find(arguments, wanted->name, &Argument::name);
        const size_t kind =
            std::min<size_t>(wanted->kind, HALCONV_ARGUMENT_FLOAT);  // As `value` has them.
        if (found == arguments.end() || found->value.index() != kind)
            unsupported(kernel_.name(), " has an argument that no plan gives: ", wanted->name);
        if (const auto* real = std::get_if<double>(&found->value)) {
            slots_.push_back({.bits = bits_of(*real, wanted->kind)});
        } else if (const auto* whole = std::get_if<int32_t>(&found->value)) {
            slots_.push_back({.bits = *whole});
        } else {
            const auto is_buffer = [](const Argument& each) { return each.value.index() == 0; };
            slots_.push_back(
                {.buffer = static_cast<int>(std::count_if(arguments.begin(), found, is_buffer))});
        }
    }
}

Intermediates Call::intermediates() const {
    return device_->runs_host_code() ? run({}, nullptr, {}) : Intermediates{};
}

void Call::load(LoadedKernels& loaded) {
    const auto [entry, is_new] = loaded.try_emplace(kernel_.descriptor);
    if (is_new) entry->second = device_->load(*kernel_.descriptor);
    functions_ = entry->second;
}

Intermediates Call::run(std::span<const Address> addresses, void* stream,
                        const Stages& stages) const {
    // A pipeline may set a buffer's flags, so each run has its own.
    std::array<halide_buffer_t, most_buffers> buffers;  // NOLINT(*-member-init)
    for (size_t i = 0; i < buffers_.size(); ++i) {
        // Host and device hold the same address: a kernel uses one of them.
        const Address address = i < addresses.size() ? addresses[i] : placeholder();
        buffers.at(i) = {.device = address,
                         .host = reinterpret_cast<uint8_t*>(address),  // NOLINT(*-int-to-ptr)
                         .type = halide_type(buffers_[i].type),
                         .dimensions = buffers_[i].dimensions,
                         .dim = const_cast<halide_dimension_t*>(buffers_[i].axes.data())};
    }
    std::array<void*, 1 + most_arguments>
        arguments;  // NOLINT(*-member-init): filled as it is read.
    for (size_t i = 0; i < slots_.size(); ++i) {
        const Slot& slot = slots_[i];
        arguments.at(1 + i) = slot.buffer >= 0 ? static_cast<void*>(&buffers.at(slot.buffer))
                                               : const_cast<int64_t*>(&slot.bits);
    }
    return run_pipeline({*device_, kernel_, &functions_, stages, stream, threads_,
                         convolves ? &*convolves : nullptr},
                        arguments);
}

}  // namespace halconv::runtime
