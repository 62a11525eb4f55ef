#include "search.hpp"

#include <algorithm>
#include <cmath>

#include "planning/choice.hpp"

namespace halconv::tune {

namespace {

constexpr size_t sample_size = 20000;
constexpr size_t climbers = 100;
constexpr int climbs = 5;

// Scores are logarithms of predicted times, so these are fractions of a time.
constexpr double model_doubt = 0.04;     // The width of the noise that breaks ties and explores.
constexpr double repeat_penalty = 0.03;  // For each candidate already taken with the same tile.

struct Scored {
    const Candidate* candidate;
    double score;
};

/// From 0 to 1, and the same whenever a seed meets a candidate, so that a search resumes as it
/// began.
double noise(uint64_t seed, const Values& values) {
    std::vector<uint32_t> words(values.begin(), values.end());
    words.insert(words.end(), {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)});
    std::array<uint32_t, 1> drawn{};
    std::seed_seq(words.begin(), words.end()).generate(drawn.begin(), drawn.end());
    return drawn[0] / 4294967296.0;
}

auto family(const Candidate& candidate) {
    const halconv_traits& traits = candidate.traits;
    return std::tuple(candidate.generator, traits.tile_width, traits.tile_height,
                      traits.tile_channels, traits.threads);
}

void take_best(std::vector<Scored> pool, size_t count, uint64_t seed, Taken& taken,
               std::vector<Candidate>& chosen) {
    const auto is_taken = [&](const Scored& entry) {
        return taken.contains({entry.candidate->generator, entry.candidate->values});
    };
    for (Scored& entry : pool) entry.score += model_doubt * noise(seed, entry.candidate->values);
    std::ranges::stable_sort(pool, {}, &Scored::score);
    std::map<decltype(family(Candidate())), int> members;
    for (Scored& entry : pool) entry.score += repeat_penalty * members[family(*entry.candidate)]++;
    std::ranges::stable_sort(pool, {}, &Scored::score);
    for (const Scored& entry : pool) {
        if (chosen.size() == count) return;
        if (is_taken(entry)) continue;
        taken.emplace(entry.candidate->generator, entry.candidate->values);
        chosen.push_back(*entry.candidate);
    }
}

}  // namespace

Space::Space(const Generator& generator, Setting setting, uint64_t seed)
    : generator_(&generator),
      setting_(std::move(setting)),
      choices_(generator.choices(setting_.shape)) {
    for (size_t i = 0; i < choices_.size(); ++i) {
        const auto set = setting_.overrides.find(generator.parameters[i].name);
        if (set != setting_.overrides.end()) choices_[i] = set->second;
    }
    look_at(sample(seed));
    for (int climb = 0; climb < climbs; ++climb) {
        std::vector<const Candidate*> best = seen();
        std::ranges::stable_sort(best, {}, &Candidate::estimated_ms);
        std::set<decltype(family(Candidate()))> families;
        std::vector<Values> centres;
        for (const Candidate* candidate : best) {
            if (centres.size() == climbers) break;
            if (families.insert(family(*candidate)).second) centres.push_back(candidate->values);
        }
        neighbours(centres);
    }
}

std::vector<Values> Space::sample(uint64_t seed) const {
    double size = 1;
    for (const auto& values : choices_) size *= static_cast<double>(values.size());
    const bool whole = size <= sample_size;
    std::mt19937_64 bits(seed);
    std::vector<Values> drawn(whole ? static_cast<size_t>(size) : sample_size);
    for (size_t index = 0; index < drawn.size(); ++index) {
        size_t digits = index;
        for (const auto& values : choices_) {
            drawn[index].push_back(values[(whole ? digits : bits()) % values.size()]);
            digits /= values.size();
        }
    }
    return drawn;
}

void Space::look_at(std::vector<Values> candidates) {
    std::erase_if(candidates, [&](const Values& values) {
        return !known_.emplace(values, std::nullopt).second;
    });
    const std::vector<Description> described =
        generator_->describe(candidates, setting_.architecture);
    for (size_t i = 0; i < candidates.size(); ++i) {
        const std::optional<halconv_traits>& traits = described[i].traits;
        if (!traits) {
            last_refusal_ = described[i].message;
            continue;
        }
        const std::string why =
            refusal(*traits, setting_.shape, setting_.device, setting_.numerics, setting_.rtol);
        if (!why.empty()) {
            last_refusal_ = why;
            continue;
        }
        double milliseconds = estimate(*traits, setting_.shape, setting_.device).milliseconds;
        // Those that will surely spill go last. They stay, for an experiment that asks for them.
        if (setting_.device.gpu && !runtime::fits_in_registers(*traits)) milliseconds *= 10;
        known_[candidates[i]] = Candidate{generator_, candidates[i], *traits, milliseconds};
    }
}

std::vector<const Candidate*> Space::seen() const {
    std::vector<const Candidate*> legal;
    for (const auto& [values, candidate] : known_) {
        if (candidate) legal.push_back(&*candidate);
    }
    return legal;
}

const Candidate* Space::find(const Values& values) {
    for (size_t i = 0; i < values.size(); ++i) {
        if (std::ranges::count(choices_[i], values[i]) == 0) return nullptr;
    }
    look_at({values});
    const std::optional<Candidate>& candidate = known_[values];
    return candidate ? &*candidate : nullptr;
}

std::vector<std::vector<const Candidate*>> Space::neighbours(const std::vector<Values>& centres) {
    std::vector<Values> all;
    std::vector<size_t> owners;
    for (size_t centre = 0; centre < centres.size(); ++centre) {
        for (size_t i = 0; i < choices_.size(); ++i) {
            for (const int value : choices_[i]) {
                if (value == centres[centre][i]) continue;
                all.emplace_back(centres[centre])[i] = value;
                owners.push_back(centre);
            }
        }
    }
    look_at(all);
    std::vector<std::vector<const Candidate*>> lists(centres.size());
    for (size_t i = 0; i < all.size(); ++i) {
        if (const auto& candidate = known_[all[i]]) lists[owners[i]].push_back(&*candidate);
    }
    return lists;
}

std::vector<Candidate> propose(std::vector<Space>& spaces, const std::vector<Measured>& leaders,
                               size_t count, uint64_t seed, Taken& taken) {
    // A neighbour's time is predicted from its leader's, and the model supplies only the ratio.
    std::vector<Scored> near_leaders;
    for (const Measured& leader : leaders) {
        const Candidate* centre = leader.space->find(leader.values);
        if (centre == nullptr) continue;
        const auto lists = leader.space->neighbours({leader.values});
        for (const Candidate* neighbour : lists.front()) {
            const double ratio = neighbour->estimated_ms / centre->estimated_ms;
            near_leaders.push_back({neighbour, std::log(leader.milliseconds * ratio)});
        }
    }
    std::vector<Candidate> chosen;
    take_best(std::move(near_leaders), count, seed, taken, chosen);

    std::vector<Scored> everywhere;
    for (const Space& space : spaces) {
        for (const Candidate* candidate : space.seen()) {
            everywhere.push_back({candidate, std::log(candidate->estimated_ms)});
        }
    }
    take_best(std::move(everywhere), count, seed, taken, chosen);
    return chosen;
}

}  // namespace halconv::tune
