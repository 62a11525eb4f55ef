// Which of a search's results count. Loading them and adopting them follow the same rule.
#pragma once

#include <cstddef>
#include <vector>

#include "halconv.h"

namespace halconv::runtime {

struct Timed {
    int32_t numerics = HALCONV_ORDERED;
    double median_ms = 0, min_ms = 0;
};

struct Winner {
    size_t result;
    int32_t numerics;  ///< It is the fastest that these allow.
    bool beats_plan;   ///< Or nothing is known of the plan's choice.
};

/// The winner for each numerics that was searched, on one problem and device. A baseline is the
/// time of the plan's own choice under its numerics, and the last one counts. To beat it takes 2%,
/// or more if the runs were noisy.
std::vector<Winner> find_winners(const std::vector<Timed>& results,
                                 const std::vector<Timed>& baselines);

}  // namespace halconv::runtime
