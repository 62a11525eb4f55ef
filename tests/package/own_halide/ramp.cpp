// Compiles a parallel pipeline, with Halide's own runtime, into ramp.o.
#include <Halide.h>

int main() {
    const Halide::Var x;
    Halide::Func ramp;
    ramp(x) = x;
    ramp.parallel(x).compile_to_object("ramp.o", {}, "ramp");
}
