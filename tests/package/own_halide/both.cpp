// A program with a Halide pipeline and hooks of its own: its hooks see its work, and none of
// halconv's.
#include <HalideBuffer.h>

#include <halconv.hpp>
#include <vector>

extern "C" int ramp(halide_buffer_t* output);

namespace {

int loops = 0, allocations = 0;

int count_loop(void* context, halide_task_t task, int min, int extent, uint8_t* closure) {
    ++loops;
    return halide_default_do_par_for(context, task, min, extent, closure);
}

void* count_allocation(void* context, size_t bytes) {
    ++allocations;
    return halide_default_malloc(context, bytes);
}

}  // namespace

int main() {
    halide_set_custom_do_par_for(count_loop);
    halide_set_custom_malloc(count_allocation);

    const halconv::Plan plan(halconv::Problem("n=1,c=8,h=32,w=32,o=8,k=3"));
    const std::vector<float> ones(8 * 32 * 32, 1);
    std::vector<float> output(8 * 30 * 30);
    std::vector<char> workspace(plan.workspace_size());
    plan.run(ones.data(), ones.data(), nullptr, output.data(), workspace.data(), workspace.size());
    if (output.back() != 72 || loops != 0 || allocations != 0) return 1;

    Halide::Runtime::Buffer<int> values(8);
    return ramp(values) == 0 && values(7) == 7 && loops == 1 ? 0 : 2;
}
