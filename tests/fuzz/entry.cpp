#include "fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    try {
        fuzz({reinterpret_cast<const char*>(data), size});
    } catch (const halconv::Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return 0;
}
