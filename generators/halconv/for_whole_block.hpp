// A reduction's `where` skips its terms, but not the staging of their operands. This skips both.
#pragma once

#include <Halide.h>

namespace halconv {

constexpr const char* whole_block_test = "halconv_for_whole_block";

/// Gives `test`, and promises that it is the same for all threads of a block, and that the loops
/// which do not change it may be left out where it fails. The pass `skip_idle_loops` acts on that.
/// Given a number instead of a test, that pass only works it out once, before those loops.
inline Halide::Expr for_whole_block(const Halide::Expr& test) {
    return Halide::Internal::Call::make(test.type(), whole_block_test, {test},
                                        Halide::Internal::Call::PureExtern);
}

/// Gives `index < limit`, for the index of a loop and a limit that is the same for all threads of a
/// block. The same pass ends that loop at the limit.
inline Halide::Expr below_for_whole_block(const Halide::Expr& index, const Halide::Expr& limit) {
    return Halide::Internal::Call::make(Halide::Bool(), whole_block_test, {index, limit},
                                        Halide::Internal::Call::PureExtern);
}

}  // namespace halconv
