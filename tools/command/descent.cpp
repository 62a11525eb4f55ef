#include "descent.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "planning/adapt.hpp"
#include "planning/choice.hpp"
#include "planning/operations.hpp"
#include "problem/problem_string.hpp"
#include "problem/views.hpp"

namespace halconv::command {

using namespace runtime;

namespace {

// The loss has four parts. An estimate's error has a weight of at most 1, and these are the others.
constexpr double regret_weight = 1.5;   // The choice's time over the best kernel's.
constexpr double setback_weight = 10;   // A choice that is slower than the recorded one.
constexpr double departure_weight = 1;  // The distance of each unknown from its start.

constexpr double noise = 0.015;  // Times that are closer than this count as the same.
constexpr int rounds = 40, steps_per_round = 30;

/// From `first` at 0 to `last` at 1, by equal factors.
double sliding(double first, double last, double progress) {
    return first * std::pow(last / first, progress);
}

}  // namespace

Descent::Descent(const std::vector<Timings>& files, const std::vector<Kernel>& kernels,
                 const Unknowns& guess) {
    for (const Timings& file : files) {
        const size_t first = problems_.size();
        for (const bool input_gradients : {false, true}) add(file, kernels, guess, input_gradients);
        if (file.device.gpu) continue;
        linearise(guess);
        double error = 0, weight = 0;
        for (const Problem& problem : std::span(problems_).subspan(first)) {
            for (const Sample& sample : problem.samples) {
                error += sample.weight * (sample.base - sample.time);
                weight += sample.weight;
            }
        }
        const double shift = weight > 0 ? error / weight : 0;
        for (Problem& problem : std::span(problems_).subspan(first)) {
            for (Sample& sample : problem.samples) sample.time += shift;
            for (Contest& contest : problem.contests)
                contest.best_time += shift, contest.recorded_time += shift;
        }
    }
}

std::vector<Descent::Way> Descent::ways_of(const Kernel& kernel, const std::vector<Job>& views,
                                           const Planning& planning) {
    const DeviceInfo& device = planning.device.info;
    std::vector<Way> ways;
    for (size_t i = 0; i < views.size(); ++i) {
        if (i > 0 && (ways.empty() || kernel.traits.method == HALCONV_METHOD_FFT)) break;
        if (!refusal(kernel.traits, views[i].shape, device, HALCONV_TF32).empty()) continue;
        const StepPtr tree = adapt(kernel, views[i], planning);
        const double alone = estimate(kernel.traits, views[i].shape, device).milliseconds;
        ways.push_back(tree->slices() > 1 ? Way{i, tree->milliseconds() / alone, 0}
                                          : Way{i, 1, std::max(tree->milliseconds() - alone, 0.0)});
    }
    return ways;
}

void Descent::add(const Timings& file, const std::vector<Kernel>& kernels, const Unknowns& guess,
                  bool input_gradients) {
    const Device device(file.device);
    const PlanOptions options{.fixes_up = false};
    std::string last;
    std::vector<Job> views;
    for (Timings::Row row : file.rows) {
        // Kernels of the input gradient are ranked only against each other.
        std::erase_if(row.milliseconds, [&](const auto& time) {
            const auto kernel = std::ranges::find(kernels, time.first, &Kernel::name);
            return input_gradients !=
                   (kernel != kernels.end() && kernel->traits.operation == HALCONV_INPUT_GRADIENT);
        });
        if (row.milliseconds.empty()) continue;
        // Forward kernels are ranked on that gradient's main convolution, and timed with the rest.
        const bool is_whole = input_gradients || !row.shape.is_input_gradient();
        if (std::exchange(last, to_string(row.shape)) != to_string(row.shape)) {
            const Job job(is_whole ? row.shape : as_given_to(HALCONV_FORWARD, row.shape));
            views = other_views(job);
            views.insert(views.begin(), job);
            if (const auto rows = signals_as_rows(job); rows && file.device.gpu)
                views.push_back(*rows);
            problems_.push_back({&file.device});
            for (const Job& view : views) problems_.back().views.push_back(view.shape);
        }
        Problem& problem = problems_.back();
        const double best_ms = row.best_ms();
        for (size_t i = 0; i < kernels.size(); ++i) {
            const auto time = row.milliseconds.find(kernels[i].name());
            if (time == row.milliseconds.end() ||
                std::ranges::count(problem.samples, i, &Sample::kernel) > 0)
                continue;
            Kernel kernel = kernels[i];
            kernel.traits = guess.traits_from(i, guess.groups[guess.group_of[i]]);
            // The further behind a kernel is, the less its estimate matters.
            Sample sample{i, std::log(time->second), is_whole ? best_ms / time->second : 0,
                          ways_of(kernel, views, {device, options})};
            if (!sample.ways.empty()) problem.samples.push_back(std::move(sample));
        }
        if (problem.samples.empty()) continue;
        // With no recorded choice to match, a kernel that is far behind the best is the setback.
        const double recorded_ms =
            row.milliseconds.contains(row.chosen) ? row.milliseconds.at(row.chosen) : 1.2 * best_ms;
        problem.contests.push_back(
            {problem.samples.size(), std::log(best_ms), std::log(recorded_ms), row.weight});
    }
}

void Descent::linearise(const Unknowns& unknowns) {
    constexpr double nudge = 0.01;
    std::vector<std::vector<halconv_traits>> variants;  // As it is, then with each unknown nudged.
    for (size_t kernel = 0; kernel < unknowns.group_of.size(); ++kernel) {
        const std::vector<double>& values = unknowns.groups[unknowns.group_of[kernel]];
        variants.push_back({unknowns.traits_from(kernel, values)});
        for (size_t i = 0; i < values.size(); ++i) {
            std::vector<double> nudged = values;
            nudged[i] *= std::exp(nudge);
            variants.back().push_back(unknowns.traits_from(kernel, nudged));
        }
    }
    for (Problem& problem : problems_) {
        for (Sample& sample : problem.samples) {
            const std::vector<halconv_traits>& traits = variants[sample.kernel];
            const auto estimated = [&](size_t variant, const Way& way) {
                const Estimate alone =
                    estimate(traits[variant], problem.views[way.view], *problem.device);
                return std::log(way.factor * alone.milliseconds + way.added_ms);
            };
            Way taken{};
            sample.base = INFINITY;
            for (const Way& way : sample.ways) {
                // A plan takes another view only if that saves a tenth.
                const double own = estimated(0, way), handicap = way.view > 0 ? -std::log(0.9) : 0;
                if (own + handicap < sample.base + sample.handicap)
                    taken = way, sample.base = own, sample.handicap = handicap;
            }
            sample.slopes = {};
            for (size_t i = 1; i < traits.size(); ++i)
                sample.slopes.at(i - 1) = (estimated(i, taken) - sample.base) / nudge;
        }
    }
}

// A choice changes by leaps, and so has no slope. In its place, every kernel has a chance to be
// chosen, which falls by a factor of e for each `doubt` that its score is behind.
void Descent::pull_on(Problem& problem, double doubt, bool keeps_choices) {
    for (Sample& sample : problem.samples) {
        // An error counts by its size, not its square, so that a few wild ones do not rule the fit.
        const double error = sample.score - sample.handicap - sample.time;
        sample.pull = sample.weight * error / std::sqrt(error * error + 0.05 * 0.05);
    }
    std::vector<double> odds;
    for (const Contest& contest : problem.contests) {
        const auto samples = std::span(problem.samples).first(contest.samples);
        const auto is_setback = [&](const Sample& each) {
            return each.time > contest.recorded_time + noise;
        };
        const double leader = std::ranges::min_element(samples, {}, &Sample::score)->score;
        double all = 0, no_setback = 0, regret = 0;
        odds.clear();
        for (const Sample& sample : samples) {
            const double own = std::exp(std::max((leader - sample.score) / doubt, -600.0));
            odds.push_back(own);
            all += own;
            no_setback += is_setback(sample) ? 0 : own;
            regret += own * (sample.time - contest.best_time);
        }
        for (size_t i = 0; i < samples.size(); ++i) {
            Sample& sample = samples[i];
            const double chance = odds[i] / all;
            sample.pull -=
                regret_weight * chance * (sample.time - contest.best_time - regret / all) / doubt;
            if (!keeps_choices || no_setback == 0) continue;
            sample.pull += setback_weight * contest.recorded_weight *
                           ((is_setback(sample) ? 0 : odds[i] / no_setback) - chance);
        }
    }
}

// The steps are Adam's. Estimates are costly, so each round works on a linear model of them.
void Descent::run(Unknowns& unknowns, bool keeps_choices) {
    struct Motion {
        Vector travelled{}, this_round{}, slope{}, mean{}, mean_square{};
    };
    std::vector<Motion> motions(unknowns.groups.size());
    for (int round = 0, step = 1; round < rounds; ++round) {
        const double progress = round / (rounds - 1.0);
        const double pace = sliding(0.03, 0.001, progress),
                     doubt = sliding(0.1, keeps_choices ? 0.01 : 0.05, progress);
        linearise(unknowns);
        for (; step <= (round + 1) * steps_per_round; ++step) {
            for (Problem& problem : problems_) {
                for (Sample& sample : problem.samples) {
                    const Motion& motion = motions[unknowns.group_of[sample.kernel]];
                    sample.score = sample.base + sample.handicap;
                    for (size_t i = 0; i < most_unknowns; ++i)
                        sample.score += sample.slopes[i] * motion.this_round[i];
                }
                pull_on(problem, doubt, keeps_choices);
                for (const Sample& sample : problem.samples) {
                    Motion& motion = motions[unknowns.group_of[sample.kernel]];
                    for (size_t i = 0; i < most_unknowns; ++i)
                        motion.slope[i] += sample.pull * sample.slopes[i];
                }
            }
            for (Motion& motion : motions) {
                for (size_t i = 0; i < most_unknowns; ++i) {
                    const double slope =
                        std::exchange(motion.slope[i], 0) + departure_weight * motion.travelled[i];
                    motion.mean[i] += 0.1 * (slope - motion.mean[i]);
                    motion.mean_square[i] +=
                        std::max(0.01, 1.0 / step) * (slope * slope - motion.mean_square[i]);
                    const double move =
                        -pace * motion.mean[i] / (std::sqrt(motion.mean_square[i]) + 1e-6);
                    motion.this_round[i] += move, motion.travelled[i] += move;
                }
            }
        }
        for (size_t group = 0; group < motions.size(); ++group) {
            for (size_t i = 0; i < unknowns.groups[group].size(); ++i)
                unknowns.groups[group][i] *=
                    std::exp(std::exchange(motions[group].this_round[i], 0));
        }
    }
}

}  // namespace halconv::command
