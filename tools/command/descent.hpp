// Moves the numbers behind the kernels' costs until estimates and choices suit recorded timings.
#pragma once

#include <functional>
#include <span>

#include "planning/options.hpp"
#include "problem/job.hpp"
#include "timings.hpp"

namespace halconv::command {

/// Positive numbers, in groups. Each kernel's costs depend on one group.
struct Unknowns {
    std::function<halconv_traits(size_t kernel, std::span<const double> values)> traits_from;
    std::vector<std::vector<double>> groups;
    std::vector<size_t> group_of;  ///< By kernel.
};

/// Gradient descent on logarithms: those of the unknowns, of estimates and of times.
class Descent {
public:
    /// `guess` sets the scale of a CPU's times, since the model does not know its clock.
    Descent(const std::vector<Timings>& files, const std::vector<runtime::Kernel>& kernels,
            const Unknowns& guess);

    /// With `keeps_choices`, it also avoids choices that are slower than the recorded ones.
    void run(Unknowns& unknowns, bool keeps_choices);

private:
    static constexpr size_t most_unknowns = 12;  // Of a group.
    using Vector = std::array<double, most_unknowns>;

    /// One of a problem's views, with what a plan's other steps do to a kernel's estimate there.
    struct Way {
        size_t view;
        double factor, added_ms;
    };

    /// One kernel's time on one problem.
    struct Sample {
        size_t kernel;
        double time;
        double weight;  ///< Of the error in its estimate.
        std::vector<Way> ways;

        // Near the unknowns of the last `linearise`, `score` is `base` + `slopes` x their change.
        double base = 0, handicap = 0, score = 0;
        Vector slopes{};
        double pull = 0;  ///< The derivative of the loss by `score`.
    };

    /// A choice among the first few samples of a problem, which one numerics allows.
    struct Contest {
        size_t samples;
        double best_time;
        double recorded_time;  ///< A slower choice than this is a setback.
        double recorded_weight;
    };

    struct Problem {
        const runtime::DeviceInfo* device;
        std::vector<runtime::Shape> views;  ///< The first is the problem as it is stated.
        std::vector<Sample> samples;
        std::vector<Contest> contests;
    };

    void add(const Timings& file, const std::vector<runtime::Kernel>& kernels,
             const Unknowns& guess, bool input_gradients);
    static std::vector<Way> ways_of(const runtime::Kernel& kernel,
                                    const std::vector<runtime::Job>& views,
                                    const runtime::Planning& planning);
    void linearise(const Unknowns& unknowns);
    static void pull_on(Problem& problem, double doubt, bool keeps_choices);

    std::vector<Problem> problems_;
};

}  // namespace halconv::command
