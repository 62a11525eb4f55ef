// Whole-file reading and writing, for the schedule compiler and the tools.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "interruption.hpp"

namespace halconv::support {

/// A file that cannot be read or written. The message names the file and the cause.
struct FileError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Refuses a file of more than `limit` bytes, without reading it if its size is known.
std::string read_file(const std::filesystem::path& path, size_t limit = SIZE_MAX);

/// Writes the parts one after another, whole or not at all: an existing file survives any failure.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

inline void write_file(const std::filesystem::path& path, std::string_view contents) {
    write_file(path, {contents});
}

/// A new directory, removed with its contents on destruction.
class TemporaryDirectory {
public:
    TemporaryDirectory();
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory();

    const std::filesystem::path& path() const { return directory_->path; }

private:
    std::optional<Leftover> directory_;
};

}  // namespace halconv::support
