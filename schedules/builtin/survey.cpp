// The search for spoiled squares after an FFT. It reads one output in several hundred, so on a GPU
// its time is that of one or two trips to memory.
#include "halconv/survey.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class SurveySchedule : public Recipe {
    const Types types = or_half(type_parameter());
    const bool gpu = parameter("gpu", false);

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override {
        traits.accepts.types = types;
        traits.role = HALCONV_ROLE_SURVEY;
    }

    Program program(const Traits& /*traits*/) const override {
        Survey survey(types.element, gpu ? 128 : 1);
        if (gpu) {
            const Var block("block"), thread("thread");
            survey.verdict.gpu_tile(survey.share, block, thread, 1);
            Func shared =
                survey.of_lane.in().compute_at(survey.verdict, block).gpu_threads(survey.lane);
            survey.of_lane.compute_at(shared, survey.lane);
            survey.largest.store_in(MemoryType::Register).update().unroll(survey.every_lane);
        }
        return {survey.verdict, survey.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(SurveySchedule)
