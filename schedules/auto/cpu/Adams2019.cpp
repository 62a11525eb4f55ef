// Halide's autoscheduler Adams2019: a beam search over loop nests, guided by a learned cost model.
#include "halconv/autoschedule.hpp"

namespace {

class Adams2019 : public halconv::Autoscheduled {
    // Halide's own default is 32, which takes minutes on this algorithm.
    const int beam_size = parameter("beam_size", 4, {1, 4});

    Halide::AutoschedulerParams autoscheduler() const override {
        return {"Adams2019", {{"beam_size", std::to_string(beam_size)}}};
    }
    bool runs_on_gpu() const override { return false; }
};

}  // namespace

HALCONV_SCHEDULE(Adams2019)
