#include "fuzz.hpp"

// A command gets these from CMake. The fuzzers compile no schedule, so they never read them.
namespace halconv::tune {
extern const char* const configured_paths[];
const char* const configured_paths[] = {nullptr};
}  // namespace halconv::tune

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    try {
        fuzz({reinterpret_cast<const char*>(data), size});
    } catch (const halconv::Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return 0;
}
