// Follows the first block of each launch through a lowered statement, with no GPU and no data. All
// of its threads go in lockstep, and each load and store is reported with the address in each.
//
// A long loop of arithmetic is sampled at its first, second and last iterations. A branch or an
// address that depends on the data is passed over.
#pragma once

#include <Halide.h>

#include <functional>
#include <map>

#include "numbers.hpp"

namespace halconv::compiler {

/// The values of a pipeline's integer arguments for one problem, by their names in the statement.
/// A buffer has them for each axis, as in "input.extent.0" and "input.stride.0".
using ArgumentValues = std::map<std::string, int64_t>;

/// A place in a buffer for each thread. It is `unknown` for those that take no part.
struct Places {
    std::string buffer;
    Numbers bytes;  ///< From the buffer's start.
};

/// One instruction's access to shared or global memory.
struct Access {
    Places places;
    int size = 0;  ///< The bytes for each thread.
    bool shared = false, writes = false;
    std::string func;  ///< The Func that is being computed.
    Places source;     ///< For a copy from global memory, where it came from. Otherwise empty.
    /// How many of the block's accesses it stands for, since loops are sampled. It is 0 for one
    /// that counts only towards races, such as a copy that is still under way after a barrier.
    double times = 1;
    int interval = 0;  ///< It goes up at each barrier.
    /// Takes back a write that was under way. All threads have waited for it, so they need no
    /// barrier before they read what it wrote.
    bool has_arrived = false;
};

struct Tracer {
    /// Is told of each launch before its accesses: the Func that it computes, and its threads.
    std::function<void(const std::string& func, int threads)> launch;
    std::function<void(const Access&)> access;
};

void trace(const Halide::Internal::Stmt& body, const ArgumentValues& arguments,
           const Tracer& tracer);

}  // namespace halconv::compiler
