// How the caller's workspace is measured out.
#pragma once

#include <cstddef>

namespace halconv::runtime {

/// Every piece of the workspace starts at a multiple of this.
constexpr size_t workspace_alignment = 256;

constexpr size_t align_up(size_t bytes) {
    return (bytes + workspace_alignment - 1) / workspace_alignment * workspace_alignment;
}

/// What to ask of a caller, whose memory may start anywhere.
constexpr size_t with_slack(size_t bytes) {
    return bytes == 0 ? 0 : bytes + workspace_alignment - 1;
}

/// The bytes of a kernel's intermediate results: those that depend on the weight alone, and the
/// rest.
struct Scratch {
    size_t weights = 0, others = 0;
};

}  // namespace halconv::runtime
