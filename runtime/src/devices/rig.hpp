// What it takes to time work on a device: memory of one's own, and a stopwatch.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

namespace halconv::runtime {

using Memory = std::unique_ptr<void, std::function<void(void*)>>;

/// This one is for the CPU. A GPU's works on the default stream, and needs its device in scope.
class Rig {
public:
    Rig() = default;
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;
    virtual ~Rig() = default;

    virtual Memory allocate(size_t bytes);
    virtual void fill(void* memory, unsigned char byte, size_t bytes);

    /// Begins the first lap. A GPU flushes its L2 cache before.
    virtual void start();
    /// Ends a lap after the work queued so far, and begins the next.
    virtual void lap();
    /// Waits for the laps that have been ended, and gives their milliseconds.
    virtual std::vector<double> laps();

    double time(const std::function<void()>& call) {
        start();
        call();
        lap();
        return laps().front();
    }

private:
    std::vector<std::chrono::steady_clock::time_point> marks_;
};

std::unique_ptr<Rig> make_cuda_rig();

}  // namespace halconv::runtime
