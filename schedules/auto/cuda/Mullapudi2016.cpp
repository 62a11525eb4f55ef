// Halide's autoscheduler Mullapudi2016: it groups stages greedily, and gives each group a launch.
#include "halconv/autoschedule.hpp"

namespace {

class Mullapudi2016 : public halconv::Autoscheduled {
    Halide::AutoschedulerParams autoscheduler() const override {
        return {"Mullapudi2016", {{"experimental_gpu_schedule", "1"}}};
    }
    bool runs_on_gpu() const override { return true; }
};

}  // namespace

HALCONV_SCHEDULE(Mullapudi2016)
