#include "halconv/schedule.hpp"

namespace halconv {

Recipe::Program DirectSchedule::program(const Traits& traits) const {
    Conv2d conv(traits.accepts, traits.index_space);
    if (runs_on_gpu()) {
        for (Halide::Func stage :
             {conv.padded, conv.patch, conv.filter, conv.sum, conv.result, conv.output}) {
            stage.never_partition_all();
        }
        conv.sum.update().never_partition_all();
    }
    schedule(conv);
    return {conv.output, conv.arguments()};
}

Traits CudaFftSchedule::defaults() const {
    const Sizes one = Sizes::exactly(1);
    return {.numerics = Numerics::fast,
            .accepts = {.stride_y = one, .stride_x = one, .dilation_y = one, .dilation_x = one}};
}

Recipe::Program CudaFftSchedule::program(const Traits& traits) const {
    require(traits.transform_size > 0, "an FFT schedule must set traits.transform_size");
    Conv2dFft conv(traits.accepts, traits.transform_size);
    conv.output.never_partition_all();
    conv.sum.update().never_partition_all();
    schedule(conv);
    return {conv.output, conv.arguments()};
}

void read_through(const Halide::Func& consumer, const Halide::Func& source,
                  const Halide::Func& view) {
    consumer.function().substitute_calls(source.function(), view.function());
}

}  // namespace halconv
