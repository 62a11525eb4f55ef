// Host memory for a thread's CPU tasks. One task may last less than a microsecond, which would not
// pay for a trip to the heap, so each task takes over the blocks of the one before.
#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

namespace halconv::runtime {

/// Serves the thread that makes it, until it is destroyed or that thread makes another.
class TaskMemory {
public:
    TaskMemory();
    TaskMemory(const TaskMemory&) = delete;
    TaskMemory& operator=(const TaskMemory&) = delete;
    ~TaskMemory();

    static TaskMemory& current();

    /// Aligned like the workspace.
    void* push(size_t bytes);
    /// Gives back the latest block: a pipeline's allocations nest.
    void pop() { --used_; }

private:
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    struct Block {
        std::unique_ptr<void, Free> memory;
        size_t bytes = 0;
    };

    std::vector<Block> blocks_;
    size_t used_ = 0;
    TaskMemory* outer_;
};

}  // namespace halconv::runtime
