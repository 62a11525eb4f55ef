#include "races.hpp"

namespace halconv::compiler {

void RaceFinder::Users::add(int now, int thread) {
    if (interval != now) *this = {now, thread};
    if (thread != first) second = thread;
}

int RaceFinder::Users::other_than(int now, int thread) const {
    if (interval != now) return nobody;
    return first != thread ? first : second;
}

RaceFinder::Cell& RaceFinder::cell_at(const Access& access, int64_t byte) {
    const int64_t number = byte / cell_bytes;
    constexpr int64_t most_shared_bytes = 1 << 18;  // A faulty schedule's address may be anywhere.
    if (!access.shared || byte < 0 || byte >= most_shared_bytes)
        return global_[access.places.buffer][number];
    if (number >= std::ssize(shared_)) shared_.resize(number + 1);
    return shared_[number];
}

// Two threads may both write an element of one Func, as they do where tiles overlap. They write the
// same value. Had it depended on the element's last value, one would have read it.
std::string RaceFinder::add(const Access& access) {
    const std::string* const func = &*funcs_.insert(access.func).first;
    const Numbers& bytes = access.places.bytes;
    const int now = access.interval;
    for (int thread = 0; thread < bytes.threads; ++thread) {
        const int64_t start = bytes.at(thread);
        for (int offset = 0; offset < access.size && start != Numbers::unknown;
             offset += cell_bytes) {
            Cell& cell = cell_at(access, start + offset);
            if (access.has_arrived) {
                cell.writers = {};
                continue;
            }
            const int reader = access.writes ? cell.readers.other_than(now, thread) : nobody;
            const int writer =
                access.writes && cell.func == func ? nobody : cell.writers.other_than(now, thread);
            if (reader != nobody || writer != nobody) {
                return "thread " + std::to_string(thread) + (access.writes ? " writes" : " reads") +
                       " an element of " + (access.writes ? access.func : *cell.func) +
                       " that thread " +
                       (reader != nobody ? std::to_string(reader) + " has read"
                                         : std::to_string(writer) + " has written") +
                       ", with no barrier between them";
            }
            (access.writes ? cell.writers : cell.readers).add(now, thread);
            if (access.writes) cell.func = func;
        }
    }
    return {};
}

std::string RaceFinder::writer_under(const Access& access) {
    for (const int64_t byte : access.places.bytes.all) {
        const std::string* const func =
            byte != Numbers::unknown ? cell_at(access, byte).func : nullptr;
        if (func != nullptr) return *func;
    }
    return {};
}

}  // namespace halconv::compiler
