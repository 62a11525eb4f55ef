#include "profile.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "kernels/hooks.hpp"
#include "kernels/squares.hpp"
#include "testbed.hpp"

namespace halconv::harness {

using runtime::StageStart;

namespace {

bool computes(const StageStart& stage, const std::string& prefix) {
    return stage.funcs.find(" " + prefix) != std::string_view::npos;
}

/// By the usual count, a real transform of n points takes 2.5 n log2(n) operations.
double fft_flops(const StageStart& stage, const halconv_traits& traits, const Shape& shape) {
    const runtime::Squares squares(traits, shape);
    const auto size = static_cast<double>(traits.transform_size);
    const auto terms = static_cast<double>(squares.terms());
    const auto channels = static_cast<double>(shape.out_channels);
    const auto count =
        static_cast<double>(shape.batch * squares.down.squares * squares.across.squares);
    const double one_axis = 2.5 * squares.pixels() * std::log2(size);
    const double filled = static_cast<double>(squares.across.part) / size;
    const double inputs = count * terms * static_cast<double>(shape.groups) * one_axis;
    const double filters = channels * terms * one_axis, outputs = count * channels * one_axis;
    double flops = 0;
    for (const auto& [func, its_flops] :
         {std::pair("input_vertical", inputs), std::pair("input_horizontal", inputs),
          std::pair("filter_vertical", filters * filled), std::pair("filter_horizontal", filters),
          std::pair("product", count * channels * terms * 4 * squares.pixels()),
          std::pair("output_horizontal", outputs), std::pair("output_vertical", outputs)}) {
        if (computes(stage, func)) flops += its_flops;
    }
    return flops;
}

StageTime describe(const StageStart& stage) {
    const runtime::Run& run = stage.run;
    const halconv_traits& traits = run.kernel.traits;
    // Func::in names its result after the Func that it wraps.
    const std::string name(stage.name.substr(0, stage.name.find("_global_wrapper")));
    StageTime described{run.kernel.name(), name};
    // What a survey, a guard, a list or a fix-up touches depends on the data.
    const bool is_copy = traits.role != HALCONV_ROLE_CONVOLUTION &&
                         traits.role != HALCONV_ROLE_SURVEY && traits.role != HALCONV_ROLE_GUARD &&
                         traits.role != HALCONV_ROLE_LISTS;
    if (run.convolves != nullptr || is_copy) described.bytes = stage.bytes;
    if (run.convolves == nullptr) return described;
    if (traits.method == HALCONV_METHOD_FFT) {
        described.flops = fft_flops(stage, traits, *run.convolves);
    } else if (computes(stage, "sum") || computes(stage, "down")) {
        described.flops = run.convolves->flops();
    }
    return described;
}

/// While it lives, it hears of each stage that this thread starts.
class StageListener {
public:
    explicit StageListener(std::function<void(const StageStart&)> hear) : hear_(std::move(hear)) {
        runtime::stage_listener = &hear_;
    }
    StageListener(const StageListener&) = delete;
    StageListener& operator=(const StageListener&) = delete;
    ~StageListener() { runtime::stage_listener = nullptr; }

private:
    std::function<void(const StageStart&)> hear_;
};

/// The stages of one call, as they ran.
std::vector<StageTime> time_once(runtime::Rig& rig, const std::function<void()>& call) {
    std::vector<StageTime> stages;
    const StageListener listener([&](const StageStart& stage) {
        stages.push_back(describe(stage));
        rig.lap();
    });
    rig.start();
    call();
    rig.lap();
    const std::vector<double> laps = rig.laps();  // The first ends as the first stage begins.
    for (size_t i = 0; i < stages.size(); ++i) stages[i].milliseconds = laps[i + 1];
    return stages;
}

std::string percent(const Json& share) {
    return share.is_null() ? "-" : std::to_string(std::lround(100 * share.get<double>())) + "%";
}

}  // namespace

std::vector<StageTime> time_stages(runtime::Rig& rig, const std::function<void()>& call) {
    std::vector<std::vector<StageTime>> calls;
    for (double spent = 0; calls.size() < 3 || (spent < 500 && calls.size() < 21);) {
        for (const StageTime& stage : calls.emplace_back(time_once(rig, call)))
            spent += stage.milliseconds;
    }
    std::vector<StageTime> totals;
    for (size_t i = 0; i < calls.front().size(); ++i) {
        std::vector<double> times;
        times.reserve(calls.size());
        for (const auto& stages : calls) times.push_back(stages.at(i).milliseconds);
        std::ranges::sort(times);
        const StageTime& stage = calls.front()[i];
        auto total = std::ranges::find_if(totals, [&](const StageTime& each) {
            return each.kernel == stage.kernel && each.name == stage.name;
        });
        if (total == totals.end()) total = totals.insert(total, {stage.kernel, stage.name});
        total->milliseconds += times[times.size() / 2];
        total->flops += stage.flops;
        total->bytes += stage.bytes;
    }
    return totals;
}

Json stages_json(const std::vector<StageTime>& stages, const runtime::DeviceInfo& device) {
    Json list = Json::array();
    for (const StageTime& stage : stages) {
        const auto share = [&](double amount, double peak) {
            const double most = peak * stage.milliseconds / 1e3;
            return amount > 0 && most > 0 ? Json(rounded(amount / most)) : Json();
        };
        list.push_back({{"kernel", stage.kernel},
                        {"stage", stage.name},
                        {"ms", rounded(stage.milliseconds)},
                        {"flops", stage.flops},
                        {"bytes", stage.bytes},
                        {"of_peak_flops", share(stage.flops, peak_flops(device))},
                        {"of_peak_bandwidth", share(stage.bytes, peak_bandwidth(device))}});
    }
    return list;
}

Json steps_json(const std::vector<runtime::StepLine>& steps) {
    Json list = Json::array();
    for (const auto& [depth, text, milliseconds] : steps)
        list.push_back({{"step", text}, {"depth", depth}, {"estimated_ms", rounded(milliseconds)}});
    return list;
}

void print_steps(const Json& steps) {
    std::vector<runtime::StepLine> lines;
    for (const Json& step : steps)
        lines.push_back({step["depth"], step["step"], step["estimated_ms"]});
    std::cout << "   estimate  step\n" << runtime::format_steps(lines);
}

void print_stages(const Json& stages) {
    double total = 0;
    for (const Json& stage : stages) total += stage["ms"].get<double>();
    std::cout << "       time  of call  arithmetic  memory  stage\n";
    for (const Json& stage : stages) {
        const double milliseconds = stage["ms"];
        std::cout << std::right << std::setw(11) << runtime::format_ms(milliseconds) << std::setw(9)
                  << percent(total > 0 ? Json(milliseconds / total) : Json()) << std::setw(12)
                  << percent(stage["of_peak_flops"]) << std::setw(8)
                  << percent(stage["of_peak_bandwidth"]) << "  "
                  << stage["stage"].get<std::string>() << " of "
                  << stage["kernel"].get<std::string>() << '\n';
    }
}

}  // namespace halconv::harness
