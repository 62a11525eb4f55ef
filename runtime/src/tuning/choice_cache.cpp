#include "tuning/choice_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace halconv::runtime {

namespace {

constexpr std::string_view version = "1\t";
constexpr uintmax_t largest_cache = uintmax_t{4}
                                    << 20;  // Some 15,000 choices. Then it starts anew.

/// Empty if there is no place for one.
std::filesystem::path cache_file() {
    for (const auto& [variable, rest] :
         {std::pair("HALCONV_CACHE", ""), std::pair("XDG_CACHE_HOME", "/halconv/choices.tsv"),
          std::pair("HOME", "/.cache/halconv/choices.tsv")}) {
        const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
        if (value != nullptr && *value != '\0') return std::string(value) + rest;
    }
    return {};
}

bool is_too_large(const std::filesystem::path& file) {
    std::error_code missing;
    return std::filesystem::file_size(file, missing) > largest_cache && !missing;
}

}  // namespace

std::optional<std::string> recall_choice(const std::string& key) {
    const std::filesystem::path file = cache_file();
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(file, ignored) || is_too_large(file)) return std::nullopt;
    const std::string ending = '\t' + key + '\t';
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        const size_t end = line.find('\t', version.size());
        if (line.starts_with(version) && end != std::string::npos &&
            line.compare(end, ending.size(), ending) == 0) {
            return line.substr(version.size(), end - version.size());
        }
    }
    return std::nullopt;
}

void remember_choice(const std::string& key, const std::string& kernel) {
    const std::filesystem::path file = cache_file();
    std::error_code ignored;
    std::filesystem::create_directories(file.parent_path(), ignored);
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK;
    const int descriptor = open(file.c_str(), flags | (is_too_large(file) ? O_TRUNC : 0), 0666);
    if (descriptor < 0) return;
    // The newline comes first, so that it ends whatever a killed process has left.
    const std::string line = '\n' + std::string(version) + kernel + '\t' + key + '\t';
    [[maybe_unused]] const ssize_t written = write(descriptor, line.data(), line.size());
    close(descriptor);
}

}  // namespace halconv::runtime
