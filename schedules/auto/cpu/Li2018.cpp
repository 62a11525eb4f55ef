// Halide's autoscheduler Li2018: rules made for gradients, which spread long sums over threads.
#include "halconv/autoschedule.hpp"

namespace {

class Li2018 : public halconv::Autoscheduled {
    Halide::AutoschedulerParams autoscheduler() const override { return {"Li2018"}; }
    bool runs_on_gpu() const override { return false; }
};

}  // namespace

HALCONV_SCHEDULE(Li2018)
