// Inside the library, failures are halconv::Error exceptions. api.cpp turns them into statuses.
#pragma once

#include <string>
#include <type_traits>

#include "halconv.hpp"

namespace halconv::runtime {

/// Joins strings and integers.
template <typename... Parts>
std::string text(const Parts&... parts) {
    std::string joined;
    const auto append = [&](const auto& part) {
        if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>) {
            joined += std::to_string(part);
        } else {
            joined += part;
        }
    };
    (append(parts), ...);
    return joined;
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
