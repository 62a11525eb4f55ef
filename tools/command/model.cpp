// halconv model check and fit: the cost model against recorded timings. Neither needs the device.
#include <cmath>
#include <iostream>

#include "commands.hpp"
#include "error.hpp"
#include "execution/plan.hpp"
#include "printing.hpp"
#include "problem/problem_string.hpp"
#include "timings.hpp"

namespace halconv::command {

using namespace runtime;
using harness::Json;
using harness::rounded;

namespace {

/// A choice's regret is its time over the best kernel's.
struct Regrets {
    int problems = 0;
    double log_of_plan = 0, log_of_benchmark = 0;  ///< Sums.
    double worst = 0;
    std::string worst_problem;
};

/// This build's choice among the kernels that were timed.
std::string choice_for(const Timings::Row& row, const DeviceInfo& device) {
    PlanOptions options{.numerics = row.numerics, .is_trial = true};
    std::erase_if(options.kernels,
                  [&](const Kernel& kernel) { return !row.milliseconds.contains(kernel.name()); });
    return runtime::Plan(row.shape, std::make_shared<Device>(device), options).kernel().name();
}

std::map<halconv_numerics, Regrets> regrets_on(const Timings& timings) {
    DeviceInfo device = timings.device;
    device.helpers = device.gpu ? cuda_helpers() : open_cpu(1)->info.helpers;
    std::map<halconv_numerics, Regrets> all;
    for (const Timings::Row& row : timings.rows) {
        double best = INFINITY;
        for (const auto& [name, milliseconds] : row.milliseconds)
            best = std::min(best, milliseconds);
        const double regret = row.milliseconds.at(choice_for(row, device)) / best;
        Regrets& regrets = all[row.numerics];
        ++regrets.problems;
        regrets.log_of_plan += std::log(regret);
        regrets.log_of_benchmark += std::log(row.milliseconds.at(row.benchmarked) / best);
        if (regret <= regrets.worst) continue;
        regrets.worst = regret;
        regrets.worst_problem = to_string(row.shape);
    }
    return all;
}

void print_regrets(const Timings& timings, bool json) {
    for (const auto& [numerics, regrets] : regrets_on(timings)) {
        const double plan = rounded(std::exp(regrets.log_of_plan / regrets.problems));
        const double benchmark = rounded(std::exp(regrets.log_of_benchmark / regrets.problems));
        if (json) {
            harness::print_json({{"device", timings.device.key()},
                                 {"numerics", numerics_name(numerics)},
                                 {"problems", regrets.problems},
                                 {"plan_over_best", plan},
                                 {"benchmark_over_best", benchmark},
                                 {"worst_over_best", rounded(regrets.worst)},
                                 {"worst_problem", regrets.worst_problem}});
            continue;
        }
        std::cout << numerics_name(numerics) << ", " << regrets.problems
                  << " problems, over the best kernel's time: plan " << plan << ", benchmark "
                  << benchmark << "; the plan's worst is " << rounded(regrets.worst) << " on "
                  << regrets.worst_problem << '\n';
    }
}

struct Sample {
    halconv_traits traits;
    const Shape* shape;
    double milliseconds;
};

std::vector<Sample> direct_samples(const Timings& timings) {
    std::vector<Sample> samples;
    for (const Kernel& kernel : registered_kernels()) {
        if (kernel.traits.method == HALCONV_METHOD_FFT) continue;
        for (const Timings::Row& row : timings.rows) {
            // Looser numerics list the kernel again.
            const auto time = row.milliseconds.find(kernel.name());
            if (time != row.milliseconds.end() && row.numerics == kernel.traits.numerics)
                samples.push_back({kernel.traits, &row.shape, time->second});
        }
    }
    return samples;
}

/// The mean distance between the logarithms of estimate and time. Unlike a mean square, it is not
/// ruled by the few kernels that the model has no term for. `rounding` takes the corner off that
/// distance at 0, where a search along one constant at a time would stall.
double misfit(const std::vector<Sample>& samples, const DeviceInfo& device, double rounding = 0) {
    double total = 0;
    for (const Sample& sample : samples) {
        const double estimated = estimate(sample.traits, *sample.shape, device).milliseconds;
        total += std::hypot(std::log(estimated / sample.milliseconds), rounding);
    }
    return total / static_cast<double>(samples.size());
}

#define HALCONV_COST(name) std::pair(#name, &GpuCosts::name)
constexpr std::array constants{
    HALCONV_COST(barrier_wait),     HALCONV_COST(prefetched_wait), HALCONV_COST(fetched_wait),
    HALCONV_COST(load_wait),        HALCONV_COST(block_wait),      HALCONV_COST(block_issue),
    HALCONV_COST(lone_warp_stalls), HALCONV_COST(uneven_warps),    HALCONV_COST(bandwidth_reached),
    HALCONV_COST(cache_bandwidth),  HALCONV_COST(launch_seconds)};
static_assert(constants.size() * sizeof(double) == sizeof(GpuCosts));

/// Scales one constant at a time for as long as that helps, by ever smaller factors.
void descend(const std::vector<Sample>& samples, DeviceInfo& device) {
    constexpr double rounding = 0.05;
    double least = misfit(samples, device, rounding);
    for (const double step : {1.5, 1.2, 1.05, 1.01}) {
        for (bool improved = true; std::exchange(improved, false);) {
            for (const auto& [name, constant] : constants) {
                for (const double factor : {step, 1 / step}) {
                    DeviceInfo changed = device;
                    changed.costs.*constant *= factor;
                    const double error = misfit(samples, changed, rounding);
                    if (error > least - 1e-6) continue;
                    least = error, device = changed, improved = true;
                }
            }
        }
    }
}

}  // namespace

int check_model(const CommonFlags& common, const ModelFlags& flags) {
    print_regrets(read_timings(flags.file), common.json);
    return done;
}

int fit_model(const ModelFlags& flags) {
    Timings timings = read_timings(flags.file);
    const std::vector<Sample> samples = direct_samples(timings);
    if (!timings.device.gpu)
        invalid(flags.file, " is from a CPU, whose model has no constants to fit");
    if (samples.empty()) invalid(flags.file, " has no times of this build's direct kernels");
    const auto describe = [&](const char* when) {
        std::cout << when << ": estimates are off by a factor of "
                  << rounded(std::exp(misfit(samples, timings.device))) << " on average\n";
        print_regrets(timings, /*json=*/false);
    };
    describe("before");
    descend(samples, timings.device);
    describe("after");
    std::cout << "for runtime/src/devices/gpu_costs.hpp:\n";
    for (const auto& [name, constant] : constants)
        std::cout << "    double " << name << " = " << rounded(timings.device.costs.*constant)
                  << ";\n";
    return done;
}

}  // namespace halconv::command
