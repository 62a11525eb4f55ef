#include "tuning/benchmark.hpp"

#include <algorithm>
#include <bit>

#include "error.hpp"
#include "names.hpp"
#include "problem/problem_string.hpp"
#include "tuning/choice_cache.hpp"
#include "tuning/library.hpp"

namespace halconv::runtime {

namespace {

constexpr size_t most_contenders = 12;
constexpr double worst_misjudgement = 4;  // A kernel whose estimate is further behind is not timed.
constexpr int most_rounds = 15;
constexpr double enough_ms = 50;        // For each contender, after its third round.
constexpr unsigned char filler = 0x3c;  // Makes each float 0.0115, so no sum is special.

/// The kernels to force. The empty name leaves it to the plan, which may mix several.
std::vector<std::string> contenders_for(const Plan& usual, const DeviceInfo& device,
                                        const PlanOptions& options) {
    std::vector<Verdict> verdicts =
        rank_kernels(options.kernels, usual.shape(), device, options.numerics, options.rtol);
    std::erase_if(verdicts, [](const Verdict& verdict) { return !verdict.accepted(); });
    std::ranges::stable_sort(verdicts, {}, &Verdict::milliseconds);
    std::vector<std::string> names{""};
    for (const Verdict& verdict : verdicts) {
        const bool promising =
            names.size() < most_contenders &&
            verdict.milliseconds() <= worst_misjudgement * verdicts.front().milliseconds();
        if ((promising || verdict.measured_ms) &&
            verdict.kernel.descriptor != usual.kernel().descriptor)
            names.emplace_back(verdict.kernel.name());
    }
    return names;
}

std::string cache_key(const Plan& usual, const DeviceInfo& device, const PlanOptions& options,
                      const std::vector<std::string>& contenders) {
    std::string details = text(std::bit_cast<uint64_t>(options.rtol), " ", options.workspace_limit);
    const Job job(usual.shape());
    for (const Which which : all_tensors) {
        for (const int64_t stride : job[which].layout.strides) details += text(" ", stride);
    }
    for (const Kernel& kernel : options.kernels) {
        if (kernel.descriptor == usual.kernel().descriptor ||
            std::ranges::count(contenders, kernel.name()) > 0)
            details += text(" ", kernel.name(), " ", kernel.descriptor->parameters);
    }
    return text(halconv_version(), " ", device.key(), " ", numerics_name(options.numerics), " ",
                to_string(usual.shape()), " ", hash_of(details));
}

struct Runner {
    std::string name;
    Plan plan;
    double best_ms = INFINITY;
};

/// They take turns, so that a change of clock speed meets all alike. The slow ones drop out.
std::string race(std::vector<Runner> runners, const std::function<double(const Plan&)>& time) {
    const auto fastest = [&] { return std::ranges::min_element(runners, {}, &Runner::best_ms); };
    double spent = 0;
    for (int round = 0; round < most_rounds && runners.size() > 1; ++round) {
        if (round >= 3 && spent > enough_ms * static_cast<double>(runners.size())) break;
        for (Runner& runner : runners) {
            const double milliseconds = time(runner.plan);
            runner.best_ms = std::min(runner.best_ms, milliseconds);
            spent += milliseconds;
        }
        if (round == 0) continue;  // It has warmed the code and the memory up.
        const double limit = (round == 1 ? 1.5 : 1.15) * fastest()->best_ms;
        std::erase_if(runners, [&](const Runner& runner) { return runner.best_ms > limit; });
    }
    return fastest()->name;
}

/// Times the contenders on tensors of its own, with the caller's strides.
std::string fastest_of(const std::vector<std::string>& contenders, const Shape& shape,
                       const std::shared_ptr<const Device>& device, PlanOptions options) {
    const Device::Scope scope(*device);
    const std::unique_ptr<Rig> rig = device->make_rig();
    std::vector<Memory> memory;
    const auto make = [&](const Tensor& tensor, const halconv_layout& promised) -> void* {
        const size_t alignment = std::max<size_t>(promised.alignment, 256);
        // With a negative stride, the first element is not the lowest.
        const auto [lowest, end] = tensor.region(0);
        const size_t bytes = end - lowest + alignment;
        char* const start = static_cast<char*>(memory.emplace_back(rig->allocate(bytes)).get());
        rig->fill(start, filler, bytes);
        char* const first = start + (0 - lowest);
        return first + (0 - reinterpret_cast<Address>(first)) % alignment;
    };
    const Job job(shape);
    const bool has_extra = options.kernels.front().epilogue().reads_extra != 0;
    const Tensors tensors{make(job.input, shape.input), make(job.weight, shape.weight),
                          shape.has_bias != 0 ? make(job.bias, shape.bias) : nullptr,
                          make(job.output, shape.output),
                          has_extra ? make(job.output, shape.output) : nullptr};

    Memory workspace;
    size_t workspace_size = 0;
    std::vector<Runner> runners;
    for (const std::string& name : contenders) {
        options.kernel = name;
        try {
            runners.push_back({name, Plan(shape, device, options)});
        } catch (const Error& error) {
            if (error.status() != HALCONV_UNSUPPORTED || name.empty()) throw;
            continue;
        }
        if (const size_t needed = runners.back().plan.workspace_size(); needed > workspace_size) {
            workspace = rig->allocate(needed);
            workspace_size = needed;
        }
    }
    return race(std::move(runners), [&](const Plan& plan) {
        return rig->time([&] { plan.run(tensors, workspace.get(), workspace_size, nullptr); });
    });
}

}  // namespace

Plan make_plan(const Shape& shape, const std::shared_ptr<const Device>& device,
               PlanOptions options) {
    if (!options.benchmark || !options.kernel.empty() || !shape.has_arithmetic())
        return {shape, device, options};
    if (shape.masking != HALCONV_NO_MASK)
        unsupported(
            "benchmark cannot time a problem with a mask, since its time depends on the mask");
    PlanOptions trial = options;
    trial.is_trial = true;
    const Plan usual(shape, device, trial);
    const std::vector<std::string> contenders = contenders_for(usual, device->info, options);
    if (contenders.size() == 1) {
        options.reason =
            "the usual choice, with no other near enough by estimate to be worth timing";
        return {shape, device, options};
    }

    const std::string key = cache_key(usual, device->info, options, contenders);
    const auto recalled = [&] {
        return recall_choice(
            key, [&](const std::string& name) { return std::ranges::count(contenders, name) > 0; });
    };
    std::optional<std::string> winner = recalled();
    options.reason = text("the fastest of ", contenders.size(), " that were timed",
                          winner ? " earlier, by the cache file" : "");
    if (!winner) {
        try {
            winner = fastest_of(contenders, shape, device, trial);
            remember_choice(key, *winner);
            winner = recalled().value_or(*winner);  // Another process may have been first.
        } catch (const Error& error) {
            if (error.status() != HALCONV_OUT_OF_MEMORY) throw;
            options.reason = "the best by estimate, for lack of memory to time others in";
        }
    }
    options.kernel = winner.value_or("");
    return {shape, device, options};
}

}  // namespace halconv::runtime
