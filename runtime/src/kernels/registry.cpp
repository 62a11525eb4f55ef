#include "kernels/registry.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <tuple>

#include "error.hpp"
#include "kernels/costs.hpp"
#include "kernels/released.hpp"

namespace halconv::runtime {

namespace {

struct Registry {
    Registry() {
        for (const auto* list : {cuda_kernels(), &halconv_cpu_kernels[0]}) {
            for (; list != nullptr && *list != nullptr; ++list)
                apply_fitted_costs((*list)->name, kernels.emplace_back(**list).traits);
        }
    }

    std::mutex mutex;
    std::vector<Kernel> kernels;
};

/// Never destroyed: threads may outlive main. A fork waits for the mutex, which its child would
/// otherwise inherit locked.
Registry& registry() {
    static Registry* const instance = [] {
        const auto unlock = [] { registry().mutex.unlock(); };
        pthread_atfork([] { registry().mutex.lock(); }, unlock, unlock);
        return new Registry;
    }();
    return *instance;
}

}  // namespace

Kernel::Kernel(const halconv_kernel& given) : descriptor(&in_current_version(given)) {
    traits = traits_of(*descriptor);
    std::vector<Measurement> own;
    for (const auto* entry = descriptor->measurements; entry->problem != nullptr; ++entry)
        own.push_back({entry->problem, entry->device, entry->milliseconds, entry->contest});
    add_measurements(own);
}

void Kernel::add_measurements(std::span<const Measurement> more) {
    if (more.empty()) return;
    std::vector<Measurement> all = measurements ? *measurements : std::vector<Measurement>();
    const auto key = [](const Measurement& each) {
        return std::tie(each.problem, each.device, each.contest.numerics, each.contest.rtol);
    };
    for (const Measurement& added : more) {
        std::erase_if(all, [&](const Measurement& old) { return key(old) == key(added); });
        all.push_back(added);
    }
    measurements = std::make_shared<const std::vector<Measurement>>(std::move(all));
}

bool Kernel::answers_to(std::string_view wanted) const {
    for (const char* const* former = descriptor->former_names; *former != nullptr; ++former) {
        if (wanted == *former) return true;
    }
    return wanted == name();
}

void register_kernel(const halconv_kernel& descriptor) {
    const Kernel kernel(descriptor);
    const std::lock_guard lock(registry().mutex);
    for (const Kernel& known : registry().kernels) {
        if (known.descriptor == kernel.descriptor) return;
        const bool twin =
            (known.target() == HALCONV_TARGET_OPENCL) != (kernel.target() == HALCONV_TARGET_OPENCL);
        if (!twin && known.answers_to(kernel.name())) {
            invalid("a kernel named ", kernel.name(), " is registered already");
        }
    }
    registry().kernels.push_back(kernel);
}

void register_tuned(const std::vector<Kernel>& tuned) {
    const std::lock_guard lock(registry().mutex);
    std::vector<Kernel> kernels = registry().kernels;
    for (const Kernel& kernel : tuned) {
        const auto known = std::ranges::find_if(
            kernels, [&](const Kernel& each) { return each.answers_to(kernel.name()); });
        if (known == kernels.end()) {
            kernels.push_back(kernel);
            continue;
        }
        const halconv_kernel &old = *known->descriptor, &added = *kernel.descriptor;
        if (std::strcmp(old.schedule, added.schedule) != 0 ||
            std::strcmp(old.parameters, added.parameters) != 0) {
            invalid("another kernel named ", kernel.name(), " is registered already");
        }
        if (kernel.measurements) known->add_measurements(*kernel.measurements);
    }
    registry().kernels = std::move(kernels);
}

std::vector<Kernel> helpers_for(halconv_role role, ElementType type, const DeviceInfo& device) {
    std::vector<Kernel> found;
    for (const auto* helpers = device.helpers; helpers != nullptr && *helpers != nullptr;
         ++helpers) {
        const halconv_topics& traits = (*helpers)->traits;
        if (traits.promise->role == role && traits.acceptance->type == static_cast<int32_t>(type))
            found.emplace_back(**helpers);
    }
    return found;
}

Kernel helper_for(halconv_role role, ElementType type, const DeviceInfo& device) {
    const std::vector<Kernel> found = helpers_for(role, type, device);
    if (found.empty()) lacks_helper(role);
    return found.front();
}

void lacks_helper(halconv_role role) {
    constexpr std::array tasks{"convolves",
                               "copies these tensors",
                               "looks for an FFT's NaNs",
                               "holds an FFT to rtol",
                               "interleaves a strided gradient",
                               "adds up a weight gradient's segments",
                               "folds a gradient's padding",
                               "splits an FFT's operands into phases",
                               "joins an FFT's phases",
                               "computes scattered outputs",
                               "applies a mask"};
    unsupported("this build lacks the kernel that ", tasks.at(role));
}

std::vector<Kernel> with_fallbacks(const DeviceInfo& device) {
    std::vector<Kernel> kernels = registered_kernels();
    for (const ElementType type : {ElementType::float32, ElementType::float64}) {
        const std::vector<Kernel> fallbacks = helpers_for(HALCONV_ROLE_CONVOLUTION, type, device);
        kernels.insert(kernels.end(), fallbacks.begin(), fallbacks.end());
    }
    return kernels;
}

std::vector<Kernel> kernels_of_every_epilogue() {
    const std::lock_guard lock(registry().mutex);
    return registry().kernels;
}

std::vector<Kernel> registered_kernels(std::string_view epilogue) {
    std::vector<Kernel> kernels = kernels_of_every_epilogue();
    std::erase_if(kernels, [&](const Kernel& each) {
        return epilogue != (each.has_epilogue() ? each.epilogue().name : "");
    });
    if (kernels.empty() && !epilogue.empty()) {
        invalid("no kernel has the epilogue '", excerpt(epilogue),
                "'; link or load one that was compiled with it");
    }
    return kernels;
}

}  // namespace halconv::runtime
