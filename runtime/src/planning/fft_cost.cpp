// The cost model for kernels that work through Fourier transforms.
#include <algorithm>

#include "planning/cost_model.hpp"

namespace halconv::runtime {

namespace {

constexpr double bandwidth_reached = 0.7;
constexpr double spectra_bandwidth_reached = 0.87;  // A GPU finds some of them in its L2 cache.
constexpr double best_square = 32, best_square_gain = 1.09;  // A GPU beats the model on these.
constexpr double launch_seconds = 5e-6;
constexpr double product_block_cycles = 500;  // The least that a GPU spends on one.

/// A problem, cut into squares and terms as Conv2dFft does.
struct Squares {
    Squares(const halconv_traits& traits, const Shape& shape)
        : count(shape.batch), terms(shape.group_inputs()) {
        const int64_t size = traits.transform_size;
        for (const auto& [filter, outputs] :
             {std::pair(shape.filter_width, shape.output_width),
              std::pair(shape.filter_height, shape.output_height)}) {
            const int64_t parts = divide_up(filter, traits.filter_part);
            const int64_t step = outputs_per_square(traits, filter);
            count *= divide_up(outputs, step);
            terms *= parts;
            use *=
                static_cast<double>(outputs) / (tiles(outputs, step) * static_cast<double>(step));
        }
        frequencies = static_cast<double>(size * size) / 2;
        inputs = static_cast<double>(count) * static_cast<double>(terms * shape.groups);
        filters = static_cast<double>(shape.out_channels) * static_cast<double>(terms);
        outputs = static_cast<double>(count) * static_cast<double>(shape.out_channels);
    }

    int64_t count, terms;
    double use = 1;                               ///< The share of their outputs that is wanted.
    double frequencies = 0;                       ///< Per square.
    double inputs = 0, filters = 0, outputs = 0;  ///< How many spectra there are of each.
};

double bytes_of(const Extents& extents) { return 4 * static_cast<double>(element_count(extents)); }

}  // namespace

int64_t outputs_per_square(const halconv_traits& traits, int64_t filter) {
    return traits.transform_size + 1 - divide_up(filter, divide_up(filter, traits.filter_part));
}

// A complex product has up to three sums for each output, and holds many more operands.
int fft_registers(const halconv_traits& traits) { return 3 * outputs_per_thread(traits) + 76; }

int64_t fft_tile_rows(const halconv_traits& traits, const Shape& shape) {
    return outputs_per_square(traits, shape.filter_height);
}

Estimate estimate_fft(const halconv_traits& traits, const Shape& shape, const DeviceInfo& device) {
    const Squares squares(traits, shape);
    const double spectrum_bytes = 8 * squares.frequencies;
    const bool stores_spectra = device.gpu && traits.fuses_transforms == 0;
    const double reached = stores_spectra ? spectra_bandwidth_reached : bandwidth_reached;
    /// One launch, or one parallel loop, of equal pieces of work.
    const auto stage = [&](double pieces, double cycles_each, double bytes) {
        const double computing =
            std::ceil(pieces / device.processors) * cycles_each / device.cycles_per_second;
        const double moving = bytes / (reached * device.bytes_per_second);
        return launch_seconds + (device.gpu ? soft_max(computing, moving) : computing + moving);
    };
    const auto transforms = [&](double count, const Extents& tensor) {
        return stage(count, traits.cycles_per_transform, count * spectrum_bytes + bytes_of(tensor));
    };
    double seconds = transforms(squares.filters, shape.weight_extents());
    const auto terms = static_cast<double>(squares.terms);

    if (traits.fuses_transforms != 0) {
        seconds += stage(squares.outputs, (terms + 1) * traits.cycles_per_transform,
                         bytes_of(shape.input_extents()) + bytes_of(shape.output_extents()));
        return {seconds * 1e3, squares.use, squares.outputs / device.processors};
    }

    const double tile = static_cast<double>(traits.tile_width) * traits.tile_channels;
    const double blocks = tiles(squares.count, traits.tile_width) *
                          tiles(shape.group_outputs(), traits.tile_channels) *
                          static_cast<double>(shape.groups) * squares.frequencies;
    double cycles = tile * terms * traits.cycles_per_fma;
    if (device.gpu) {  // Its costs are those of a warp, and a multiprocessor issues for four.
        const double warps = tiles(traits.threads, 32);
        cycles = (cycles + tile * traits.cycles_per_output) / device.fma_lanes +
                 tiles(squares.terms, traits.step_columns) * traits.cycles_per_step * warps / 4;
        cycles = std::max(cycles, product_block_cycles);
    }
    seconds += stage(blocks, cycles,
                     (squares.inputs + squares.filters + squares.outputs) * spectrum_bytes) +
               transforms(squares.inputs, shape.input_extents()) +
               transforms(squares.outputs, shape.output_extents());
    if (device.gpu && traits.transform_size == best_square) seconds /= best_square_gain;
    return {seconds * 1e3, squares.use * squares.outputs * squares.frequencies / (blocks * tile),
            blocks / device.processors};
}

}  // namespace halconv::runtime
