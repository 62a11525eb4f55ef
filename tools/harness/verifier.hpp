// Compares an output with the reference: all of a small one, and a sample of a large one.
#pragma once

#include <string>

#include "reference.hpp"

namespace halconv::harness {

class Verifier {
public:
    /// Computes the references. The operands must outlive it.
    Verifier(const runtime::Shape& shape, const Operands& operands);

    /// Gives what is wrong, or nothing. An output that is still poisoned counts as never written.
    std::string check(const std::vector<float>& output, halconv_numerics numerics,
                      double rtol = 0) const;

private:
    std::string check_ordered(const std::vector<float>& output) const;
    std::string check_within(const std::vector<float>& output, double rtol) const;
    std::string check_norm(const std::vector<float>& output, double tolerance) const;
    std::string mismatch(int64_t index, float got, const char* expected) const;

    runtime::Shape shape_;
    const Operands& operands_;
    std::vector<std::pair<int64_t, Reference>> references_;  ///< By index in the output.
};

}  // namespace halconv::harness
