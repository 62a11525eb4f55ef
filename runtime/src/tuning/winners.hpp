// Which of a search's results count. Loading them and adopting them follow the same rule.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "halconv.h"

namespace halconv::runtime {

struct Runs {
    double median_ms = 0, min_ms = 0;
};

/// A candidate's result, or a baseline: the time of the plan's own choice under its numerics.
struct Timed {
    int32_t numerics = HALCONV_ORDERED;
    Runs time;
    /// For a baseline, the best candidate at the time, which was timed again beside it.
    std::string candidate;
    Runs rival;
    bool needs_baseline = false;  ///< A result of the first release has none.
};

struct Winner {
    size_t result;
    int32_t numerics;  ///< It is the fastest that these allow.
    bool beats_plan;
    double median_ms = 0, noise_ms = 0;  ///< What was held against the baseline.
};

/// The winner for each numerics that was searched, on one problem and device. The last baseline
/// counts. To beat it takes 2%, or more if the runs were noisy.
std::vector<Winner> find_winners(const std::vector<Timed>& results,
                                 const std::vector<Timed>& baselines);

}  // namespace halconv::runtime
