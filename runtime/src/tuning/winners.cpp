#include "tuning/winners.hpp"

#include <algorithm>

namespace halconv::runtime {

namespace {

// Interruptions only ever add time, so the distance from the fastest run to the median is a measure
// of noise that one slow run cannot spoil.
double noise_of(const Runs& candidate, const Runs& plan) {
    return std::max({candidate.median_ms - candidate.min_ms, plan.median_ms - plan.min_ms,
                     0.02 * plan.median_ms});
}

}  // namespace

std::vector<Winner> find_winners(const std::vector<Timed>& results,
                                 const std::vector<Timed>& baselines) {
    std::vector<Winner> winners;
    for (const int32_t numerics : {HALCONV_ORDERED, HALCONV_FAST, HALCONV_TF32}) {
        const Timed *best = nullptr, *baseline = nullptr;
        for (const Timed& result : results) {
            if (result.numerics > numerics) continue;
            if (best == nullptr || result.time.median_ms < best->time.median_ms) best = &result;
        }
        for (const Timed& each : baselines) {
            if (each.numerics == numerics) baseline = &each;
        }
        if (best == nullptr || (baseline == nullptr && best->numerics != numerics)) continue;
        Winner& winner = winners.emplace_back(
            Winner{static_cast<size_t>(best - results.data()), numerics, !best->needs_baseline});
        if (baseline == nullptr) continue;
        // A machine's speed drifts, so times from the same minute compare best.
        const bool has_met =
            baseline->rival.median_ms > 0 && baseline->candidate == best->candidate;
        const Runs& runs = has_met ? baseline->rival : best->time;
        winner.median_ms = runs.median_ms;
        winner.noise_ms = noise_of(runs, baseline->time);
        winner.beats_plan = baseline->time.median_ms - runs.median_ms > winner.noise_ms;
    }
    return winners;
}

}  // namespace halconv::runtime
