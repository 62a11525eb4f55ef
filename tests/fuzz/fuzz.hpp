// What the fuzz targets share. A halconv::Error is a proper answer to bad input; a crash, any other
// exception or a failed demand is a finding.
#pragma once

#include <cstdlib>
#include <string_view>

#include "halconv.hpp"

void fuzz(std::string_view bytes);

inline void demand(bool holds) {
    if (!holds) std::abort();
}
