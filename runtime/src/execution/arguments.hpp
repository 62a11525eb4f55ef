// Checks the memory that a caller passes to a plan, before any of it is written.
#pragma once

#include "devices/device.hpp"
#include "problem/layout.hpp"

namespace halconv::runtime {

/// Each argument must be on the device, and none that is written may overlap another.
class ArgumentCheck {
public:
    enum Use { read, written };

    ArgumentCheck(const Device& device, void* stream) : device_(device), stream_(stream) {}

    void tensor(const Layout& layout, const float* pointer, Use use);
    /// Gives the first aligned address.
    char* bytes(const char* name, void* start, size_t size, size_t needed, Use use);

private:
    struct Argument {
        const char* name = nullptr;
        const Layout* layout = nullptr;  ///< Null for plain bytes.
        const void* start = nullptr;
        Region region;
        Use use = read;
    };

    void add(const Argument& argument);

    const Device& device_;
    void* stream_;
    std::array<Argument, 5> seen_;
    size_t count_ = 0;
};

}  // namespace halconv::runtime
