#include "execution/arguments.hpp"

#include "error.hpp"
#include "planning/workspace.hpp"

namespace halconv::runtime {

void ArgumentCheck::tensor(const Layout& layout, const float* pointer, Use use) {
    if (element_count(layout.extents) == 0) return;
    if (pointer == nullptr) invalid("the ", layout.name, " is null");
    if (reinterpret_cast<uintptr_t>(pointer) % layout.alignment != 0) {
        invalid("the ", layout.name, "'s address is not a multiple of ", layout.alignment,
                ", its alignment in the problem");
    }
    add({layout.name, &layout, pointer, layout.region(pointer), use});
}

char* ArgumentCheck::bytes(const char* name, void* start, size_t size, size_t needed, Use use) {
    if (size < needed) invalid("the ", name, " has ", size, " bytes, and the plan needs ", needed);
    if (needed == 0) return nullptr;
    if (start == nullptr) invalid("the ", name, " is null, and the plan needs ", needed, " bytes");
    const auto address = reinterpret_cast<uintptr_t>(start);
    add({name, nullptr, start, {address, address + needed}, use});
    return static_cast<char*>(start) + (align_up(address) - address);
}

void ArgumentCheck::add(const Argument& argument) {
    device_.check_pointer(argument.name, argument.start, stream_);
    for (size_t i = 0; i < count_; ++i) {
        const Argument& earlier = seen_.at(i);
        if (earlier.use == read && argument.use == read) continue;
        if (!earlier.region.overlaps(argument.region)) continue;
        if (earlier.layout != nullptr && argument.layout != nullptr &&
            interleave(*earlier.layout, static_cast<const float*>(earlier.start), *argument.layout,
                       static_cast<const float*>(argument.start))) {
            continue;
        }
        const bool blame_earlier = earlier.use == written;
        invalid("the ", (blame_earlier ? earlier : argument).name, " overlaps the ",
                (blame_earlier ? argument : earlier).name, ": give it memory of its own");
    }
    seen_.at(count_++) = argument;
}

}  // namespace halconv::runtime
