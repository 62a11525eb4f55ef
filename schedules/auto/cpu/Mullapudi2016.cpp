// Halide's autoscheduler Mullapudi2016: it groups stages greedily, and tiles each group for the
// cache.
#include "halconv/autoschedule.hpp"

namespace {

class Mullapudi2016 : public halconv::Autoscheduled {
    Halide::AutoschedulerParams autoscheduler() const override { return {"Mullapudi2016"}; }
    bool runs_on_gpu() const override { return false; }
};

}  // namespace

HALCONV_SCHEDULE(Mullapudi2016)
