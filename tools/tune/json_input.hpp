// Reads JSON that a person may have edited.
#pragma once

#include <string_view>

#include "error.hpp"
#include "printing.hpp"

namespace halconv::tune {

using harness::Json;

/// Throws an Error that says what is wrong. Copying and printing recurse, so depth is limited.
inline Json parse_json(std::string_view text) {
    static constexpr int deepest = 32;
    try {
        return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
            if (depth > deepest) runtime::invalid("it is nested more than ", deepest, " deep");
            return true;
        });
    } catch (const Json::exception& error) {
        const std::string_view message = error.what();  // It starts with an id in brackets.
        runtime::invalid(message.substr(message.find("] ") + 2));
    }
}

/// Whether each of these members is there, and of this kind.
inline bool all_are(const Json& record, std::initializer_list<const char*> keys,
                    bool (Json::*is_kind)() const noexcept) {
    return std::ranges::all_of(
        keys, [&](const char* key) { return record.contains(key) && (record[key].*is_kind)(); });
}

/// The same, for members that may be left out.
inline bool any_given_are(const Json& record, std::initializer_list<const char*> keys,
                          bool (Json::*is_kind)() const noexcept) {
    return std::ranges::all_of(
        keys, [&](const char* key) { return !record.contains(key) || (record[key].*is_kind)(); });
}

}  // namespace halconv::tune
