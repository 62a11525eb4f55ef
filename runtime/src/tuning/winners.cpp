#include "tuning/winners.hpp"

#include <algorithm>

namespace halconv::runtime {

namespace {

// Interruptions only ever add time, so the distance from the fastest run to the median is a measure
// of noise that one slow run cannot spoil.
bool beats(const Timed& result, const Timed& baseline) {
    const double noise =
        std::max(result.median_ms - result.min_ms, baseline.median_ms - baseline.min_ms);
    return baseline.median_ms - result.median_ms > std::max(noise, 0.02 * baseline.median_ms);
}

}  // namespace

std::vector<Winner> find_winners(const std::vector<Timed>& results,
                                 const std::vector<Timed>& baselines) {
    std::vector<Winner> winners;
    for (const int32_t numerics : {HALCONV_ORDERED, HALCONV_FAST, HALCONV_TF32}) {
        const Timed *best = nullptr, *baseline = nullptr;
        for (const Timed& result : results) {
            if (result.numerics > numerics) continue;
            if (best == nullptr || result.median_ms < best->median_ms) best = &result;
        }
        for (const Timed& each : baselines) {
            if (each.numerics == numerics) baseline = &each;
        }
        if (best == nullptr || (baseline == nullptr && best->numerics != numerics)) continue;
        winners.push_back({static_cast<size_t>(best - results.data()), numerics,
                           baseline == nullptr || beats(*best, *baseline)});
    }
    return winners;
}

}  // namespace halconv::runtime
