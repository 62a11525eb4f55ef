#include "execution/task_memory.hpp"

#include <utility>

#include "planning/workspace.hpp"

namespace halconv::runtime {

namespace {

thread_local TaskMemory* innermost = nullptr;

}  // namespace

TaskMemory::TaskMemory() : outer_(std::exchange(innermost, this)) {}

TaskMemory::~TaskMemory() { innermost = outer_; }

TaskMemory& TaskMemory::current() { return *innermost; }

void* TaskMemory::push(size_t bytes) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[used_];
    if (block.bytes <= bytes) {
        block = {};
        const size_t room = align_up(bytes + 1);
        block.memory.reset(std::aligned_alloc(workspace_alignment, room));
        if (!block.memory) throw std::bad_alloc();
        block.bytes = room;
    }
    ++used_;
    return block.memory.get();
}

}  // namespace halconv::runtime
