// Inside the library, failures are halconv::Error exceptions. api.cpp turns them into statuses.
#pragma once

#include <algorithm>
#include <string>
#include <type_traits>

#include "halconv.hpp"

namespace halconv::runtime {

/// Joins strings and numbers.
template <typename... Parts>
std::string text(const Parts&... parts) {
    std::string joined;
    const auto append = [&](const auto& part) {
        if constexpr (std::is_arithmetic_v<std::decay_t<decltype(part)>>) {
            joined += std::to_string(part);
        } else {
            joined += part;
        }
    };
    (append(parts), ...);
    return joined;
}

/// As much of some bad input as a message should quote: the start of its first line.
inline std::string excerpt(std::string_view input, size_t longest = 120) {
    const std::string_view start = input.substr(0, std::min(input.find_first_of("\r\n"), longest));
    return std::string(start) + (start.size() < input.size() ? "..." : "");
}

template <typename... Parts>
[[noreturn]] void invalid(const Parts&... parts) {
    throw Error(HALCONV_INVALID_ARGUMENT, text(parts...));
}

template <typename... Parts>
[[noreturn]] void unsupported(const Parts&... parts) {
    throw Error(HALCONV_UNSUPPORTED, text(parts...));
}

template <typename... Parts>
[[noreturn]] void device_error(const Parts&... parts) {
    throw Error(HALCONV_DEVICE_ERROR, text(parts...));
}

}  // namespace halconv::runtime
