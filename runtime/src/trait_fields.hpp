// The fields of halconv_traits by name, for code that writes or reads all of them.
#pragma once

#include "halconv_kernel.h"

namespace halconv {

/// Calls `visit(name, field)` for each field. `Traits` is halconv_traits, const or not.
template <typename Traits, typename Visitor>
void for_each_trait(Traits& traits, Visitor visit) {
#define HALCONV_FIELD(name) visit(#name, traits.name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is spelled into strings.
#define HALCONV_RANGE(name) HALCONV_FIELD(name.min), HALCONV_FIELD(name.max)
    HALCONV_FIELD(numerics), HALCONV_FIELD(index_space);
    HALCONV_RANGE(filter_height), HALCONV_RANGE(filter_width);
    HALCONV_RANGE(stride_y), HALCONV_RANGE(stride_x);
    HALCONV_RANGE(dilation_y), HALCONV_RANGE(dilation_x);
    HALCONV_RANGE(group_inputs), HALCONV_FIELD(accepts_padding);
    HALCONV_FIELD(tile_width), HALCONV_FIELD(tile_height), HALCONV_FIELD(tile_channels);
    HALCONV_FIELD(step_columns), HALCONV_FIELD(step_rows), HALCONV_FIELD(step_channels);
    HALCONV_FIELD(split_terms), HALCONV_FIELD(prefetches);
    HALCONV_FIELD(threads), HALCONV_FIELD(blocks_per_sm), HALCONV_FIELD(shared_bytes);
    HALCONV_FIELD(registers), HALCONV_FIELD(spill_bytes);
    HALCONV_FIELD(cycles_per_fma), HALCONV_FIELD(cycles_per_row), HALCONV_FIELD(cycles_per_step),
        HALCONV_FIELD(cycles_per_output);
    HALCONV_FIELD(transform_size), HALCONV_FIELD(filter_part), HALCONV_FIELD(fuses_transforms);
    HALCONV_FIELD(cycles_per_transform), HALCONV_FIELD(tiles_groups);
#undef HALCONV_RANGE
#undef HALCONV_FIELD
}

}  // namespace halconv
