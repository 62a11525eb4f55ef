// Loops around one store, as the passes that copy a whole tile at once need to see them.
#pragma once

#include "passes.hpp"

namespace halconv::compiler {

class Nest {
public:
    /// The lets between the loops are written out where they are used.
    explicit Nest(const Halide::Internal::For* outermost);

    std::vector<const Halide::Internal::For*> loops;  ///< The innermost comes first.
    const Halide::Internal::Store* store = nullptr;   ///< Null if the loops hold anything else.

    /// How many elements it stores, or 0 if that is not a constant.
    int size() const;
    /// Whether an index grows by 1 from each of those elements to the next.
    bool is_run(const Halide::Expr& index) const;
    /// The value at the first of them, or at the start of only the `inner` few loops.
    Halide::Expr at_start(const Halide::Expr& value, size_t inner = SIZE_MAX) const;
    /// The same loops, with another value in their store.
    Stmt storing(const Halide::Expr& value) const;

private:
    Stmt whole_;  ///< Owns the loops and the store.
};

}  // namespace halconv::compiler
