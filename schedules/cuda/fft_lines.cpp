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
#include "halconv/line_block.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class FftLines : public CudaFftSchedule {
    const Types types = type_parameter();
    const FilterRange filter = filter_parameters({1, 1 << 20});
    const int square_size = parameter("square_size", 1024, {256, 1024});
    const int columns_per_block = parameter("columns_per_block", 16, {8, 16});
    const int rows_per_block = parameter("rows_per_block", 2, {2, 4, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3});

    // Both passes of a row then have as many strands. A column is half as long.
    const int radix = square_size == 256 ? 16 : 32;
    const LineBlock row_block{radix, rows_per_block};
    const Var block{"block"}, own_line{"own_line"}, round{"round"}, thread{"thread"};

    void describe(Traits& traits) const override {
        require(square_size == radix * radix, "square_size must be 256 or 1024");
        require(radix % columns_per_block == 0 && radix % rows_per_block == 0,
                "a block's columns and rows must divide the square root of square_size");
        traits.accepts.types = types;
        traits.factoring = {square_size, square_size / 2 + 1, radix};
        traits.factoring.shares_columns = true;
        traits.splits_transforms = true;
        filter.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.blocks_per_sm_of = {{"output", 1}};  // It holds a strand and its addresses.
        traits.threads = columns_per_block * radix / 2;
        traits.shared_bytes = 2 * element_bytes() * columns_per_block * radix * (radix / 2 + 1);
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

    void share_columns(const Pass& pass, const LoopLevel& level) const {
        Func shared = pass.result;
        bound_to(shared.compute_at(level).store_in(MemoryType::GPUShared),
                 {{line, columns_per_block}, {strand, pass.strands}, {element, pass.length}});
        // It is written along the strands and read along the elements. An odd number of places for
        // the strands spreads both over the banks.
        shared.bound(element, 0, pass.length)
            .bound(strand, 0, pass.strands)
            .bound_storage(strand, pass.strands + 1);
        along_columns(shared.unroll(element), line, strand);
        transform_in_registers(pass, {shared, round});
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
        row_block.deal(stored, own_line);
        row_block.share(rows.passes[0], {stored, line});
        transform_in_registers(rows.passes[1], {stored, strand});
        return stored;
    }

    void multiply_rows(Conv2dFft& conv) const {
        const Transform& inverse = conv.output_transform.first;
        row_block.multiply(conv, {transform_rows(inverse), line});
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
        unroll_in_registers(conv.result, strand_level, y, conv.strand_outputs);
    }
};

}  // namespace

HALCONV_SCHEDULE(FftLines)
