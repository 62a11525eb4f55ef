// Takes a tuning directory's winners into plans. docs/tuning.md gives its formats.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace halconv::runtime {

/// As halconv_load_kernels.
std::vector<std::string> load_kernels(const std::filesystem::path& directory);

}  // namespace halconv::runtime
