// Large filters by Fourier transform, in a small fraction of the direct sum's arithmetic.
//
//   for the input, then for the filters, for a few squares:    one block each
//     transform their columns into shared memory               one thread per column
//     transform their rows into the workspace                  one thread per row
//   for each frequency, and tile of squares and channels:      one block each
//     a complex matrix product over the input channels, staged as in implicit_gemm
//   for a few output channels of a square:                     one block each
//     transform their rows back, then their columns, straight into the output
//
// The transforms are bound by memory and the product by arithmetic. Between them lies a transpose:
// a block of a transform has all frequencies of a few squares, and a block of the product wants all
// squares at one frequency. So the spectra are stored with those few squares innermost, and real
// next to imaginary. Four complex numbers then fill 32 bytes, the least that memory moves at once.
#include "halconv/tensor_cores.hpp"
#include "halconv/transform_block.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Fft : public CudaFftSchedule {
    const FilterRange filter = filter_parameters({2, 8});
    // A larger square wastes less on overlap, and makes the filters' spectra larger.
    const int square_size = parameter("square_size", 16, {16, 32, 64});
    const int squares_per_block = parameter("squares_per_block", 4, {4, 8});

    const int squares_per_thread =
        parameter("squares_per_thread", 4, {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13});
    const int channels_per_thread = parameter("channels_per_thread", 4, {2, 4, 8});
    const int thread_squares = parameter("thread_squares", 8, {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
    const int thread_channels = parameter("thread_channels", 16, {8, 16, 32});
    const int terms_per_step = parameter("terms_per_step", 8, {8, 16, 32});
    const int terms_per_chunk = parameter("terms_per_chunk", 4, {2, 4, 8});  // Unrolled.
    const bool three_products = parameter("three_products", true, {false, true});
    // For the product. It wants 8 or 16 terms to a chunk, and doubles a thread's sums.
    const bool tensor_cores = parameter("tensor_cores", false);
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3});

    const Factoring factoring{square_size,     square_size / 2 + 1, square_size,
                              terms_per_chunk, three_products,      tensor_cores};
    // A filter has at most half a square's columns, so a block has room to transform twice as many
    // filters as squares. That also doubles the length of each contiguous store.
    const int transform_threads = squares_per_block * square_size / 2;
    const TransformBlock squares{squares_per_block, transform_threads};
    const TransformBlock filters{2 * squares_per_block, transform_threads};

    const int threads = thread_squares * thread_channels;
    const Tile tile =
        Tile{squares_per_thread, 1, channels_per_thread} * Tile{thread_squares, 1, thread_channels};

    // Halide stores the two parts of a Tuple in separate buffers. To interleave them, the spectra
    // are stored as plain floats: along `half`, even positions are real parts and odd ones
    // imaginary.
    const Var half{"half"}, other{"other"};
    const Var block{"block"}, thread{"thread"}, lane{"lane"}, pair{"pair"}, own{"own"};
    const Var tile_half{"tile_half"}, tile_square{"tile_square"};
    const SharedTile input_tile{.axes = {{half, 2 * terms_per_step}, {other, tile.width}},
                                .pitch = 2 * terms_per_step + (tensor_cores ? 8 : 4),
                                .lanes = 4,
                                .prefetch = true};
    const SharedTile filter_tile{.axes = {{half, 2 * tile.channels}, {other, terms_per_step}},
                                 .pitch = tensor_cores ? 2 * tile.channels + 16 : 0,
                                 .lanes = 4,
                                 .prefetch = true};

    void describe(Traits& traits) const override {
        require(
            channels_per_thread % 2 == 0 && terms_per_chunk % 2 == 0 && squares_per_block % 2 == 0,
            "channels, terms, and a block's squares all go in pairs");
        require(terms_per_step % terms_per_chunk == 0,
                "terms_per_chunk must divide terms_per_step");
        require(!tensor_cores || (thread_channels % 8 == 0 && thread_squares % 4 == 0),
                "on tensor cores, a warp is 8 thread_channels by 4 thread_squares");
        traits.factoring = factoring;
        filter.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        // A thread of a transform holds a row of complex numbers, and needs 40 registers more.
        const int blocks = std::max(65536 / (2 * square_size + 40) / transform_threads, 1);
        traits.blocks_per_sm_of = {{"input_horizontal_halves", blocks},
                                   {"filter_horizontal_halves", blocks},
                                   {"output", blocks}};

        traits.tile = tile;
        traits.threads = threads;
        traits.step = {terms_per_step, 1, 1};
        traits.shared_bytes = std::max({input_tile.bytes() + filter_tile.bytes(),
                                        squares.bytes(factoring, square_size),
                                        filters.bytes(factoring, factoring.filter_part)});
        traits.loads_per_fma = 1.0F / squares_per_thread + 1.0F / channels_per_thread;
        traits.uses_tensor_cores = tensor_cores;
        traits.fetches_per_step = input_tile.passes(threads) + filter_tile.passes(threads);
        traits.prefetches = true;
    }

    void schedule(Conv2dFft& conv) const override {
        const Func inputs =
            store_spectra(conv, conv.input_transform, squares, conv.term_count, conv.square_count);
        const Func weights = store_spectra(conv, conv.filter_transform, filters, conv.group_outputs,
                                           conv.term_count);
        if (tensor_cores) {
            multiply_on_tensor_cores(conv, inputs, weights);
        } else {
            multiply_spectra(conv, inputs, weights);
        }
        squares.finish(conv);
    }

    /// Stores complex `numbers` over (element, strand, line, first, other, g) as floats over
    /// (half, other, line, element, strand, g), where half is 2 * first or one more.
    Func interleave(const Func& numbers) const {
        Func halves(numbers.name() + "_halves");
        const Complex number = numbers(element, strand, line, half / 2, other, g);
        halves(half, other, line, element, strand, g) = select(half % 2 == 0, number.re, number.im);
        return halves.compute_root().never_partition_all();
    }

    /// Makes `consumer` read those floats in place of the numbers.
    void read_interleaved(const Func& consumer, const Func& numbers, const Func& halves) const {
        Func view(numbers.name() + "_view");
        view(element, strand, line, o, other, g) = {
            halves(2 * o, other, line, element, strand, g),
            halves(2 * o + 1, other, line, element, strand, g)};
        read_through(consumer, numbers, view);
    }

    /// Launches the transforms, which store their spectra in the workspace. Gives a view of those
    /// that repeats the last entries, because the product's tiles may reach past the end.
    Func store_spectra(const Conv2dFft& conv, const Conv2dFft::SquareTransform& transform,
                       const TransformBlock& blocks, const Expr& count, const Expr& others) const {
        const Expr block_count = (count + blocks.squares - 1) / blocks.squares;
        Func stored = interleave(transform.last().result);
        stored.bound(half, 0, block_count * 2 * blocks.squares)
            .bound(element, 0, square_size)
            .bound(strand, 0, 1)
            .bound(line, 0, square_size / 2)
            .split(half, half, lane, 2, TailStrategy::RoundUp)
            .split(half, block, own, blocks.squares, TailStrategy::RoundUp)
            .reorder(lane, element, own, line, strand, block, other, g)
            .vectorize(lane)
            .unroll(element)
            .fuse(block, other, block)
            .gpu_blocks(block, g);
        blocks.deal(stored, {line, own, strand}, 1, false);
        blocks.hand_over(conv, transform, {stored, block});
        transform_in_registers(transform.last(), {stored, blocks.round});

        Func repeated(stored.name() + "_repeated");
        const Expr inside = min(half / 4, block_count * (blocks.squares / 2) - 1) * 4 + half % 4;
        repeated(half, other, line, element, strand, g) =
            stored(inside, min(other, others - 1), line, element, strand, g);
        return repeated;
    }

    /// Launches the product. A thread stores `lanes` floats at once, and {tile_half, tile_square}
    /// are left for the caller to deal out.
    Func store_products(Conv2dFft& conv, int lanes) const {
        const Var frequency("frequency");
        Func stored = interleave(conv.output_spectrum);
        const int stored_together = 2 * squares_per_block;
        stored
            .bound(
                half, 0,
                (2 * conv.group_outputs + stored_together - 1) / stored_together * stored_together)
            .bound(element, 0, square_size)
            .bound(strand, 0, 1)
            .bound(line, 0, square_size / 2)
            .split(half, half, lane, lanes, TailStrategy::RoundUp)
            .tile(half, other, tile_half, tile_square, 2 * tile.channels / lanes, tile.width,
                  TailStrategy::GuardWithIf)
            .reorder(strand, lane, tile_half, tile_square, half, other, line, element)
            .fuse(half, other, block)
            .fuse(line, element, frequency)
            .gpu_blocks(block, frequency, g);
        const Func reader = conv.output_transform.first.passes[0].stages[0];
        read_interleaved(reader, conv.output_spectrum,
                         load_to_registers(stored, {reader, element}, {half, 2}, 2));
        return stored;
    }

    // A thread's channels come in pairs, a block's width apart, so that a warp's 128-bit loads and
    // stores are consecutive. Its squares are neighbours.
    void multiply_spectra(Conv2dFft& conv, const Func& inputs, const Func& weights) const {
        const RVar step("step"), chunk("chunk"), two_terms("two_terms"), one_term("one_term");
        const Var thread_o("thread_o"), thread_square("thread_square");
        const auto distribute = [&](Stage stage, const Var& pairs, const Var& squares) {
            const ThreadShare channels{pairs, thread_o, pair, thread_channels,
                                       /*interleaved=*/true};
            return distribute_to_threads(
                       stage, {channels, {squares, thread_square, own, squares_per_thread}}, thread)
                .reorder(own, lane, pair)
                .never_partition_all();
        };

        Func stored = store_products(conv, 4);
        distribute(stored, tile_half, tile_square).vectorize(lane);

        Func product = conv.product.compute_at(stored, block).store_in(MemoryType::Register);
        bound_to(product, {{o, tile.channels}, {square, tile.width}});
        distribute(product.split(o, o, lane, 2, TailStrategy::RoundUp), o, square).unroll(lane);
        distribute(product.update().split(o, o, lane, 2, TailStrategy::RoundUp), o, square)
            .unroll(lane)
            .split(conv.terms.x, chunk, one_term, terms_per_chunk, TailStrategy::GuardWithIf)
            .split(chunk, step, chunk, terms_per_step / terms_per_chunk, TailStrategy::GuardWithIf)
            .split(one_term, two_terms, one_term, 2, TailStrategy::GuardWithIf)
            .reorder(own, lane, pair, one_term, two_terms, chunk, thread, step)
            .unroll(one_term)
            .unroll(two_terms);

        input_tile.stage(inputs, {product, step}, threads);
        filter_tile.stage(weights, {product, step}, threads);
        Func own_inputs =
            Func(inputs).in().compute_at(product, two_terms).store_in(MemoryType::Register);
        bound_to(own_inputs, {{half, 4}, {other, squares_per_thread}});
        own_inputs.vectorize(half).unroll(other);
        read_interleaved(product, conv.input_transform.last().result, own_inputs);
        read_interleaved(product, conv.filter_transform.last().result,
                         load_to_registers(weights, {product, pair}, {half, 4}, 4));
    }

    // A thread has both parts of each of its channels and squares, so it can combine the four sums.
    void multiply_on_tensor_cores(Conv2dFft& conv, const Func& inputs, const Func& weights) const {
        const RVar step("step"), chunk("chunk"), one_term("one_term");
        const WarpTiling tiling({8 * channels_per_thread, 1, 4 * squares_per_thread},
                                {thread_channels / 8, 1, thread_squares / 4});
        const auto distribute = [&](Stage stage) {
            stage.split(o, o, lane, 2, TailStrategy::RoundUp)
                .split(square, square, pair, 2, TailStrategy::RoundUp);
            return tiling.distribute(stage.reorder(lane, pair, o, square), o, square)
                .unroll(lane)
                .unroll(pair);
        };
        Func stored = store_products(conv, 2);
        tiling.distribute(stored, tile_half, tile_square).vectorize(lane);

        Func product = conv.product.compute_at(stored, block).store_in(MemoryType::Register);
        bound_to(product, {{o, 2 * tile.channels}, {square, 2 * tile.width}});
        distribute(product);
        distribute(product.update())
            .split(conv.terms.x, chunk, one_term, terms_per_chunk, TailStrategy::GuardWithIf)
            .split(chunk, step, chunk, terms_per_step / terms_per_chunk, TailStrategy::GuardWithIf)
            .reorder(lane, pair, tiling.own_x, tiling.own_o, one_term, chunk, thread, step);
        use_tensor_cores(product.update(), one_term);

        input_tile.stage(inputs, {product, step}, threads);
        filter_tile.stage(weights, {product, step}, threads);
        Func input_view("input_view"), filter_view("filter_view");
        input_view(element, strand, line, term, square, g) =
            inputs(2 * term + square % 2, square / 2, line, element, strand, g);
        filter_view(element, strand, line, o, term, g) = weights(o, term, line, element, strand, g);
        read_through(product, conv.input_parts, input_view);
        read_through(product, conv.filter_parts, filter_view);
    }
};

}  // namespace

HALCONV_SCHEDULE(Fft)
