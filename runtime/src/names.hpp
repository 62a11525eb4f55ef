// How commands and stored records spell the enumerations.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "halconv_kernel.h"

namespace halconv::runtime {

/// In the order of halconv_numerics.
inline constexpr std::array numerics_names{"ordered", "fast", "tf32"};

inline const char* numerics_name(int numerics) { return numerics_names.at(numerics); }

/// One more than HALCONV_TF32 for a name that this release does not know.
inline halconv_numerics numerics_named(std::string_view name) {
    return static_cast<halconv_numerics>(std::ranges::find(numerics_names, name) -
                                         numerics_names.begin());
}

/// "avx512", "avx2" or "neon"; empty for a GPU.
inline const char* isa_name(halconv_target target) {
    return std::array{"", "", "avx512", "avx2", "neon"}.at(target);
}

}  // namespace halconv::runtime
