#include "traffic.hpp"

#include <algorithm>

namespace halconv::compiler {

namespace {

constexpr int warp_size = 32, sector_bytes = 32;

/// The different units of `unit` bytes that some neighbouring threads touch, in ascending order.
std::vector<int64_t> units_under(const Access& access, int first_thread, int threads, int unit) {
    const Numbers& bytes = access.places.bytes;
    std::vector<int64_t> units;
    for (int thread = first_thread; thread < std::min(first_thread + threads, bytes.threads);
         ++thread) {
        const int64_t start = bytes.at(thread);
        if (start == Numbers::unknown) continue;
        for (int64_t number = start / unit; number <= (start + access.size - 1) / unit; ++number)
            units.push_back(number);
    }
    std::ranges::sort(units);
    units.erase(std::unique(units.begin(), units.end()), units.end());
    return units;
}

/// Of one warp: the passes that it takes, and the fewest that it could.
std::pair<int, int> passes_of(const Access& access, int warp) {
    // A pass moves 128 bytes, so a warp's wide accesses are served in halves or quarters.
    const int together = std::min(warp_size, bank_count * bank_bytes / access.size);
    int taken = 0, least = 0;
    for (int thread = warp; thread < warp + warp_size; thread += together) {
        std::array<int, bank_count> words_in{};
        for (const int64_t word : units_under(access, thread, together, bank_bytes))
            ++words_in.at(word & (bank_count - 1));
        const int fullest = std::ranges::max(words_in);
        taken += fullest, least += std::min(fullest, 1);
    }
    return {taken, least};
}

std::pair<int, int> sectors_of(const Access& access, int warp) {
    const auto count = [&](int unit) {
        return static_cast<int>(units_under(access, warp, warp_size, unit).size());
    };
    const int wanted_bytes = count(access.size) * access.size;
    return {count(sector_bytes), (wanted_bytes + sector_bytes - 1) / sector_bytes};
}

}  // namespace

void Traffic::add(const Access& access) {
    if (access.times == 0) return;  // Such as a bulk copy, which is no access of a warp.
    for (int warp = 0; warp < access.places.bytes.threads; warp += warp_size) {
        const auto [its_taken, its_least] = (access.shared ? passes_of : sectors_of)(access, warp);
        if (its_taken == 0) continue;
        requests += access.times;
        taken += access.times * its_taken;
        least += access.times * its_least;
    }
}

}  // namespace halconv::compiler
