// Halide's autoscheduler Anderson2021: Adams2019's search, with a GPU's blocks, threads and
// memories.
#include "halconv/autoschedule.hpp"

namespace {

class Anderson2021 : public halconv::Autoscheduled {
    // Halide's own default is 32, which takes minutes on this algorithm.
    const int beam_size = parameter("beam_size", 4, {1, 4});

    Halide::AutoschedulerParams autoscheduler() const override {
        return {"Anderson2021", {{"beam_size", std::to_string(beam_size)}}};
    }
    bool runs_on_gpu() const override { return true; }
};

}  // namespace

HALCONV_SCHEDULE(Anderson2021)
