// A file of every likely kernel's time on some problems. docs/tuning.md gives its format.
#pragma once

#include <map>

#include "devices/device.hpp"
#include "problem/shape.hpp"

namespace halconv::command {

struct Timings {
    struct Row {
        runtime::Shape shape;
        halconv_numerics numerics;
        std::map<std::string, double> milliseconds;  ///< By kernel.
        std::string benchmarked;                     ///< The kernel that `benchmark` chose.
    };

    runtime::DeviceInfo device;
    std::vector<Row> rows;
};

Timings read_timings(const std::string& file);

}  // namespace halconv::command
