// Any bytes are an array that matches its shape, or an Error.
#include "npy.hpp"

#include "fuzz.hpp"

void fuzz(std::string_view bytes) {
    const halconv::command::Array array = halconv::command::parse_npy(bytes, "input");
    size_t count = 1;
    for (const int64_t extent : array.shape) count *= extent;
    demand(count == array.values.size());
}
