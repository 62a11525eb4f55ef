// Lets one of Halide's autoschedulers schedule the direct sum, as a baseline for written schedules.
#pragma once

#include "halconv/schedule.hpp"

namespace halconv {

/// It gets what a written schedule may have: the filter, stride and dilation as constants, and the
/// other sizes as estimates. Its numerics are `fast`, since nothing holds it to the sum's order.
class Autoscheduled : public DirectSchedule {
    /// Its name, and any settings of its own.
    virtual Halide::AutoschedulerParams autoscheduler() const = 0;

    void describe(Traits& traits) const override;
    void schedule(Conv2d& conv) const override;
    void give_estimates(Conv2d& conv) const;

    const int filter_height = parameter("filter_height", 8, Fit::filter_height);
    const int filter_width = parameter("filter_width", 8, Fit::filter_width);
    const int stride_y = parameter("stride_y", 1, Fit::stride_y);
    const int stride_x = parameter("stride_x", 1, Fit::stride_x);
    const int dilation_y = parameter("dilation_y", 1, Fit::dilation_y);
    const int dilation_x = parameter("dilation_x", 1, Fit::dilation_x);
    const bool padding = parameter("padding", false, Fit::padding);

    const int batch = parameter("batch", 4, Fit::batch);
    const int groups = parameter("groups", 1, Fit::groups);
    const int group_inputs = parameter("group_inputs", 64, Fit::group_inputs);
    const int group_outputs = parameter("group_outputs", 64, Fit::group_outputs);
    const int output_height = parameter("output_height", 121, Fit::output_height);
    const int output_width = parameter("output_width", 121, Fit::output_width);
    /// The cores or multiprocessors to keep busy.
    const int parallelism = parameter("parallelism", 16, {2, 4, 8, 16, 32, 64, 128});
};

}  // namespace halconv
