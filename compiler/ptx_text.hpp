// Searches in PTX that stop the build if the text is not as a rewrite expects.
#pragma once

#include <stdexcept>
#include <string>

namespace halconv::compiler::ptx_text {

[[noreturn]] inline void surprise(const std::string& what, const std::string& code = "") {
    throw std::runtime_error("cannot rewrite the device code: " + what +
                             (code.empty() ? "" : ", in:\n" + code));
}

inline size_t count(const std::string& text, const std::string& word) {
    size_t found = 0;
    for (size_t at = 0; (at = text.find(word, at)) != std::string::npos; at += word.size()) ++found;
    return found;
}

inline size_t find_once(const std::string& text, const std::string& word) {
    if (const size_t found = count(text, word); found != 1) {
        surprise("'" + word + "' appears " + std::to_string(found) + " times, not once");
    }
    return text.find(word);
}

}  // namespace halconv::compiler::ptx_text
