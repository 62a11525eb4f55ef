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
    const Layouts layouts(usual.shape());
    for (const Layout& layout : {layouts.input, layouts.weight, layouts.bias, layouts.output}) {
        for (const int64_t stride : layout.strides) details += text(" ", stride);
    }
    for (const Kernel& kernel : options.kernels) {
        if (kernel.descriptor == usual.kernel().descriptor ||
            std::ranges::count(contenders, kernel.name()) > 0)
            details += text(" ", kernel.name(), " ", kernel.descriptor->parameters);
    }
    return text(halconv_version(), " ", device.key(), " ", numerics_name(options.numerics), " ",
                to_string(usual.shape()), " ", hash_of(details));
}

/// Times plans of one problem, on tensors of its own with the caller's strides.
class Race {
public:
    Race(const Shape& shape, const Device& device) : scope_(device), rig_(device.make_rig()) {
        const Layouts layouts(shape);
        tensors_ = {make_tensor(layouts.input), make_tensor(layouts.weight),
                    shape.has_bias != 0 ? make_tensor(layouts.bias) : nullptr,
                    make_tensor(layouts.output)};
    }

    void enter(std::string name, Plan plan) {
        if (plan.workspace_size() > workspace_size_) {
            workspace_ = rig_->allocate(plan.workspace_size());
            workspace_size_ = plan.workspace_size();
        }
        runners_.push_back({std::move(name), std::move(plan)});
    }

    /// They take turns, so that a change of clock speed meets all alike. The slow ones drop out.
    std::string winner() {
        double spent = 0;
        for (int round = 0; round < most_rounds && runners_.size() > 1; ++round) {
            if (round >= 3 && spent > enough_ms * static_cast<double>(runners_.size())) break;
            for (Runner& runner : runners_) {
                const double milliseconds = rig_->time(
                    [&] { runner.plan.run(tensors_, workspace_.get(), workspace_size_, nullptr); });
                runner.best_ms = std::min(runner.best_ms, milliseconds);
                spent += milliseconds;
            }
            if (round == 0) continue;  // It has warmed the code and the memory up.
            const double limit = (round == 1 ? 1.5 : 1.15) * fastest().best_ms;
            std::erase_if(runners_, [&](const Runner& runner) { return runner.best_ms > limit; });
        }
        return fastest().name;
    }

private:
    struct Runner {
        std::string name;
        Plan plan;
        double best_ms = INFINITY;
    };

    const Runner& fastest() const {
        return *std::ranges::min_element(runners_, {}, &Runner::best_ms);
    }

    float* make_tensor(const Layout& layout) {
        const size_t alignment = std::max<size_t>(layout.alignment, 256);
        const size_t bytes = layout.span() * sizeof(float) + alignment;
        char* const start = static_cast<char*>(memory_.emplace_back(rig_->allocate(bytes)).get());
        rig_->fill(start, filler, bytes);
        // With a negative stride, the first element is not the lowest.
        char* const first = start + (0 - layout.region(nullptr).first);
        return reinterpret_cast<float*>(first +
                                        (0 - reinterpret_cast<uintptr_t>(first)) % alignment);
    }

    Device::Scope scope_;
    std::unique_ptr<Rig> rig_;
    std::vector<Memory> memory_;
    Memory workspace_;
    size_t workspace_size_ = 0;
    Tensors tensors_;
    std::vector<Runner> runners_;
};

std::string fastest_of(const std::vector<std::string>& contenders, const Shape& shape,
                       const std::shared_ptr<const Device>& device, PlanOptions options) {
    Race race(shape, *device);
    for (const std::string& name : contenders) {
        options.kernel = name;
        try {
            race.enter(name, Plan(shape, device, options));
        } catch (const Error& error) {
            if (error.status() != HALCONV_UNSUPPORTED || name.empty()) throw;
        }
    }
    return race.winner();
}

}  // namespace

Plan make_plan(const Shape& shape, const std::shared_ptr<const Device>& device,
               PlanOptions options) {
    if (!options.benchmark || !options.kernel.empty() || !shape.has_arithmetic())
        return {shape, device, options};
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
        const std::optional<std::string> name = recall_choice(key);
        return name && std::ranges::count(contenders, *name) > 0 ? name : std::nullopt;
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
