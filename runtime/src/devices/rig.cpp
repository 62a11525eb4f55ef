#include "devices/rig.hpp"

#include <cstring>

namespace halconv::runtime {

Memory Rig::allocate(size_t bytes) {
    return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
}

void Rig::fill(void* memory, unsigned char byte, size_t bytes) { std::memset(memory, byte, bytes); }

void Rig::start() {
    marks_.clear();
    lap();
}

void Rig::lap() { marks_.push_back(std::chrono::steady_clock::now()); }

std::vector<double> Rig::laps() {
    std::vector<double> times;
    for (size_t i = 1; i < marks_.size(); ++i)
        times.push_back(
            std::chrono::duration<double, std::milli>(marks_[i] - marks_[i - 1]).count());
    return times;
}

}  // namespace halconv::runtime
