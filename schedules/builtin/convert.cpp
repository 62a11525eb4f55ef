// The gather that plans use for every copy of a tensor. It is bound by memory, so each route is
// tiled to read and write whole cache lines, and to share its index arithmetic among several
// elements.
#include "halconv/convert.hpp"

#include "halconv/transpose.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class ConvertSchedule : public Recipe {
    const bool gpu = parameter("gpu", false);
    const Type from = type_of_size(parameter("source_bits", 32));
    const Type to = type_of_size(parameter("output_bits", 32));

    static Type type_of_size(int bits) { return bits == 16 ? UInt(16) : Float(bits); }

    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    const Var inner_x{"inner_x"}, inner_y{"inner_y"}, inner_c{"inner_c"}, task{"task"};

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override {
        traits.role = HALCONV_ROLE_CONVERT;
        traits.accepts.types = {from};
        if (to != Float(32)) traits.converts_to = to.is_float() ? HALCONV_FLOAT64 : HALCONV_FLOAT16;
    }

    Program program(const Traits& /*traits*/) const override {
        Convert convert(from, to, /*fills=*/gpu);
        convert.output.never_partition_all();
        if (gpu) {
            gpu_border(convert);
            gpu_flip(convert);
            gpu_transpose(convert);
            gpu_copy(convert);
        } else {
            cpu_border(convert);
            cpu_flip(convert);
            cpu_transpose(convert);
            cpu_copy(convert);
        }
        return {convert.output, convert.arguments()};
    }

    /// A thread starts all of its loads before it waits for any.
    static void load_into_registers(Func route, const Func& output, const Var& thread,
                                    const Extent& loads) {
        bound_to(route.compute_at(output, thread), {loads});
        route.store_in(MemoryType::Register).unroll(loads.axis);
    }

    /// Widening and rounding take longer than the copy itself.
    void skip_conversions(const Convert& convert, Stage route) const {
        if (from == to && !to.is_float()) route.specialize(convert.only_copies());
    }

    // Finding a pixel takes divisions, so four rows share their column's answer.
    void gpu_border(Convert& convert) const {
        convert.output.specialize(convert.draws_border())
            .fuse(c, n, task)
            .tile(x, y, inner_x, inner_y, 128, 4, guarded)
            .reorder(inner_y, inner_x)
            .unroll(inner_y)
            .gpu_blocks(x, y, task)
            .gpu_threads(inner_x);
        load_into_registers(convert.bordered, convert.output, inner_x, {y, 4});
    }

    // A flip is a transpose too. Taking a few channels at once reads whole cache lines.
    void gpu_flip(Convert& convert) const {
        convert.output.specialize(convert.regroups())
            .reorder(x, c, n, y)
            .fuse(c, n, task)
            .tile(x, task, inner_x, inner_c, 32, 8, guarded)
            .gpu_blocks(x, task, y)
            .gpu_threads(inner_x, inner_c);
    }

    // A warp reads a square along one axis, and writes it along the other. A row of 33 floats puts
    // each of a column's in a bank of its own.
    void gpu_transpose(Convert& convert) const {
        const Var square("square"), lane("lane"), warp("warp");
        convert.output.specialize(convert.transposes())
            .tile(x, c, square, c, lane, inner_c, 32, 32, guarded)
            .split(inner_c, inner_c, warp, 4)
            .reorder(inner_c, lane, warp, square, c, y)
            .unroll(inner_c)
            .fuse(y, n, task)
            .gpu_blocks(square, c, task)
            .gpu_threads(lane, warp);
        skip_conversions(convert, convert.output.specialize(convert.transposes()));
        bound_to(convert.turned.compute_at(convert.output, square), {{x, 32}, {c, 32}});
        convert.turned.never_partition_all()
            .bound_storage(x, 33)
            .split(x, inner_x, warp, 4)
            .reorder(inner_x, c, warp)
            .unroll(inner_x)
            .gpu_threads(c, warp);
    }

    // A thread takes eight channels, so that a channels-last tensor moves in whole cache lines too.
    void gpu_copy(Convert& convert) const {
        const Var pixel("pixel"), thread("thread");
        convert.output.fuse(x, y, pixel)
            .tile(pixel, c, thread, inner_c, 64, 8, guarded)
            .reorder(inner_c, thread)
            .unroll(inner_c)
            .gpu_blocks(pixel, c, n)
            .gpu_threads(thread);
        skip_conversions(convert, convert.output);
        load_into_registers(convert.straight, convert.output, thread, {c, 8});
    }

    void cpu_border(Convert& convert) const {
        Stage border = convert.output.specialize(convert.draws_border());
        border.fuse(c, n, task)
            .split(y, y, inner_y, 64, guarded)
            .fuse(y, task, task)
            .parallel(task)
            .partition(x, Partition::Auto);
        border.specialize(convert.only_copies() && convert.is_contiguous())
            .vectorize(x, 8, guarded);
        convert.row.compute_at(convert.output, task);
    }

    // Sixteen channels share the divisions that find the digits of x.
    void cpu_flip(Convert& convert) const {
        const Var terms("terms");
        convert.output.specialize(convert.regroups())
            .reorder(x, c, n, y)
            .tile(x, c, terms, c, inner_x, inner_c, 256, 16, guarded)
            .fuse(c, n, task)
            .parallel(task)
            .specialize(convert.only_copies() &&
                        convert.output.output_buffer().dim(0).stride() == 1)
            .vectorize(inner_x, 8);
        convert.x_digits.compute_at(convert.output, terms);
    }

    // The rows of either tensor may all fall in one set of the cache. So a tile is turned into a
    // buffer whose rows do not, a square of vectors at a time, and then written out row by row.
    void cpu_transpose(Convert& convert) const {
        constexpr int side = 128;
        const int lanes = from.bits() == 64 ? 4 : 8;
        const Var tile("tile");
        Stage output = convert.output.specialize(convert.transposes());
        output.tile(x, c, tile, c, x, inner_c, side, side, guarded)
            .split(y, y, inner_y, 4, guarded)
            .reorder(x, inner_c, tile, inner_y, c, y)
            .fuse(y, n, task)
            .fuse(c, task, task)
            .parallel(task);
        output
            .specialize(convert.only_copies() &&
                        convert.output.output_buffer().dim(0).stride() == 1)
            .vectorize(x, 8, guarded)
            .partition(x, Partition::Auto);

        Func buffer = Transpose{c, x, lanes}.copy_of(convert.turned);
        read_through(convert.output, convert.turned, buffer);
        buffer.compute_at(convert.output, tile)
            .store_in(MemoryType::Stack)
            .align_bounds(x, lanes)
            .align_bounds(c, lanes)
            .bound_storage(x, side + 16)
            .bound_storage(c, side)
            .bound_extent(y, 1)
            .bound_extent(n, 1);
    }

    void cpu_copy(Convert& convert) const {
        convert.output.split(c, c, inner_c, 16, guarded)
            .reorder(x, inner_c, y, c)
            .fuse(c, n, task)
            .parallel(task);
        convert.output.specialize(convert.is_contiguous())
            .vectorize(x, 8, guarded)
            .partition(x, Partition::Auto);
        convert.output.specialize(convert.only_copies());
    }
};

}  // namespace

HALCONV_SCHEDULE(ConvertSchedule)
