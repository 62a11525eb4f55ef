// Very large filters, with squares too large for shared memory. A block transforms a few of their
// lines, and a square passes through main memory at each turn between columns and rows.
//
//   for the input and the filters, for each strip of columns:       one block each
//     transform the columns
//   for each strip of a filter's rows: transform them               one block each
//   for each strip of rows, of each square and output channel:      one block each
//     for each term: transform the rows; product += them * the filter's
//     transform the product back
//   for each strip of columns: transform it back, into the output   one block each
//
// A line's transform is two passes of short FFTs (strands). A thread does one strand in its
// registers, and the first pass hands its results to the second through shared memory. Every array
// in main memory is stored row by row. So that a warp's accesses are consecutive, its threads take
// neighbouring columns in a vertical transform, and the strands of one row in a horizontal one.
#include "halconv/fft_passes.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class FftLines : public CudaFftSchedule {
    const FilterRange filter = filter_parameters({1, 1 << 20});
    const int square_size = parameter("square_size", 1024, {256, 1024});
    const int columns_per_block = parameter("columns_per_block", 16, {8, 16});
    const int rows_per_block = parameter("rows_per_block", 2, {2, 4, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3});

    // Both passes of a row then have as many strands. A column is half as long.
    const int radix = square_size == 256 ? 16 : 32;
    const Var block{"block"}, own_line{"own_line"}, round{"round"}, thread{"thread"};

    void describe(Traits& traits) const override {
        require(square_size == radix * radix, "square_size must be 256 or 1024");
        require(radix % columns_per_block == 0 && radix % rows_per_block == 0,
                "a block's columns and rows must divide the square root of square_size");
        traits.factoring = {square_size, square_size / 2 + 1, radix};
        traits.factoring.shares_columns = true;
        traits.splits_transforms = 1;
        filter.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.blocks_per_sm_of = {{"output", 1}};  // It holds a strand and its addresses.
        traits.threads = columns_per_block * radix / 2;
        traits.shared_bytes = 8 * columns_per_block * radix * (radix / 2 + 1);
        traits.cycles_per_transform = 0.8 * square_size * square_size;
    }

    void schedule(Conv2dFft& conv) const override {
        tabulate_twiddles(conv, /*on_gpu=*/true);
        transform_columns(conv.input_transform.first);
        transform_columns(conv.filter_transform.first);
        transform_rows(conv.filter_transform.second);
        multiply_rows(conv);
        finish_columns(conv);
    }

    /// Gives each thread one strand of a column, or two in turn.
    Stage along_columns(Stage stage, const VarOrRVar& column, const VarOrRVar& strands) const {
        const VarOrRVar rounds(round.name(), column.is_rvar), own("own_strand", column.is_rvar);
        const VarOrRVar threads(thread.name(), column.is_rvar);
        return stage.split(strands, rounds, own, radix / 2)
            .reorder(rounds, column, own)
            .fuse(column, own, threads)
            .gpu_threads(threads)
            .never_partition_all();
    }

    /// Gives each thread one strand of a row.
    Stage along_rows(Stage stage, const Var& row) const {
        return stage.unroll(element).gpu_threads(strand, row).never_partition_all();
    }

    /// Makes a pass's result a launch of its own, with a block for each strip of lines.
    Func launch(const Pass& pass, int lines_per_block) const {
        const std::vector<Var>& batch = pass.lines.batch;
        return Func(pass.result)
            .compute_root()
            .bound(element, 0, pass.length)
            .bound(strand, 0, pass.strands)
            .bound(line, 0, round_up(pass.lines.count, lines_per_block))
            .split(line, line, own_line, lines_per_block)
            .fuse(batch[0], batch[1], block)
            .gpu_blocks(line, block, batch[2]);
    }

    Func share(const Pass& pass, const LoopLevel& level, const std::vector<Extent>& box) const {
        Func shared = pass.result;
        bound_to(shared.compute_at(level).store_in(MemoryType::GPUShared), box);
        // It is written along the strands and read along the elements. An odd number of places for
        // the strands spreads both over the banks.
        return shared.bound(element, 0, pass.length)
            .bound(strand, 0, pass.strands)
            .bound_storage(strand, pass.strands + 1);
    }

    void share_columns(const Pass& pass, const LoopLevel& level) const {
        Func shared =
            share(pass, level,
                  {{line, columns_per_block}, {strand, pass.strands}, {element, pass.length}});
        along_columns(shared.unroll(element), line, strand);
        transform_in_registers(pass, {shared, round});
    }

    void share_rows(const Pass& pass, const LoopLevel& level) const {
        Func shared =
            share(pass, level, {{strand, radix}, {element, radix}, {line, rows_per_block}});
        along_rows(shared, line);
        transform_in_registers(pass, {shared, strand});
    }

    void transform_columns(const Transform& columns) const {
        Func stored = launch(columns.passes[1], columns_per_block);
        along_columns(stored.reorder_storage(line, strand, element).unroll(element), own_line,
                      strand);
        share_columns(columns.passes[0], {stored, line});
        transform_in_registers(columns.passes[1], {stored, round});
    }

    Func transform_rows(const Transform& rows) const {
        Func stored = launch(rows.passes[1], rows_per_block).reorder_storage(strand, element, line);
        along_rows(stored, own_line);
        share_rows(rows.passes[0], {stored, line});
        transform_in_registers(rows.passes[1], {stored, strand});
        return stored;
    }

    // The last forward pass, the product and the first inverse pass give each thread the same
    // frequencies, so the product never leaves the registers.
    void multiply_rows(Conv2dFft& conv) const {
        const Transform &forward = conv.input_transform.second,
                        &inverse = conv.output_transform.first;
        const Func stored = transform_rows(inverse);
        Func product = conv.product.compute_at(stored, line).store_in(MemoryType::Register);
        bound_to(product, {{strand, radix}, {element, radix}, {line, rows_per_block}});
        along_rows(product.bound(element, 0, radix).bound(strand, 0, radix), line);
        along_rows(product.update().reorder(element, strand, line, conv.terms.x), line);
        share_rows(forward.passes[0], {product, conv.terms.x});
        transform_in_registers(forward.passes[1], {product, strand});
        transpose_twiddles(conv, inverse.passes[1], /*on_gpu=*/true);
    }

    void finish_columns(Conv2dFft& conv) const {
        const RDom& at = conv.places;
        const RVar strip("strip"), column("column"), squares("squares");
        Stage scatter = conv.output.update();
        scatter.split(at[0], strip, column, columns_per_block, TailStrategy::GuardWithIf)
            .reorder(at[1], column, at[5], at[2], at[4], strip, at[3])
            .unroll(at[1])
            .fuse(at[2], at[4], squares)
            .gpu_blocks(squares, strip, at[3]);
        along_columns(scatter, column, at[5]);

        const std::vector<Pass>& passes = conv.output_transform.second.passes;
        share_columns(passes[0], {conv.output, squares});
        const LoopLevel strand_level(conv.output, RVar(round.name()));
        transform_in_registers(passes[1], strand_level);
        read_through(conv.result, conv.sum, conv.unscaled);
        unroll_in_registers(conv.result, strand_level, y, conv.strand_outputs);
    }
};

}  // namespace

HALCONV_SCHEDULE(FftLines)
