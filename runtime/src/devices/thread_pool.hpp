// The threads that CPU kernels share.
#pragma once

#include <functional>

namespace halconv::runtime {

/// How many threads the process's CPU affinity and control-group quota can keep busy.
int available_threads();

/// Calls `task(i)` for each i below `count`, on up to `threads` threads, the caller's included.
/// Any number of callers may do so at once, tasks too, and so may a child after fork().
void parallel_for(int count, int threads, const std::function<void(int)>& task);

}  // namespace halconv::runtime
