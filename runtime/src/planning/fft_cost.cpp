// The cost model for kernels that work through Fourier transforms.
#include <algorithm>
#include <numeric>

#include "kernels/squares.hpp"
#include "planning/cost_model.hpp"
#include "steps/polyphase.hpp"

namespace halconv::runtime {

namespace {

constexpr double bandwidth_reached = 0.7;
constexpr double spectra_bandwidth_reached = 0.87;  // A GPU finds some of them in its L2 cache.
constexpr double lines_bandwidth_reached = 0.74;    // Its largest squares do not fit there.
constexpr double best_square = 32, best_square_gain = 1.09;  // A GPU beats the model on these.
constexpr double launch_seconds = 5e-6;
constexpr double product_block_cycles = 500;  // The least that a GPU spends on one.

/// How much there is to transform and to multiply.
struct Spectra {
    explicit Spectra(const Squares& squares)
        : count(squares.phases.shape.batch * squares.down.squares * squares.across.squares),
          terms(squares.terms()) {
        const Shape& shape = squares.phases.shape;
        use = static_cast<double>(shape.output_height * shape.output_width) /
              static_cast<double>(squares.down.squares * squares.down.step) /
              static_cast<double>(squares.across.squares * squares.across.step);
        frequencies = squares.pixels() / 2;
        inputs = static_cast<double>(count) * static_cast<double>(terms * shape.groups);
        filters = static_cast<double>(shape.out_channels) * static_cast<double>(terms);
        outputs = static_cast<double>(count) * static_cast<double>(shape.out_channels);
    }

    int64_t count, terms;
    double use = 1;                               ///< The share of their outputs that is wanted.
    double frequencies = 0;                       ///< Per square.
    double inputs = 0, filters = 0, outputs = 0;  ///< How many spectra there are of each.
};

double bytes_of(const Extents& extents) {
    return std::accumulate(extents.begin(), extents.end(), 4.0, std::multiplies<double>());
}

/// A multiprocessor holds a few of these warps, too few for one to compute while another loads.
Estimate estimate_gpu_sections(const halconv_traits& traits, const Shape& shape,
                               const Spectra& spectra, const DeviceInfo& device, double copying) {
    const double at_once = traits.blocks_per_sm * device.processors;
    const auto seconds = [&](double warps, int64_t transforms_each, double bytes) {
        const double cycles = std::ceil(warps / at_once) * traits.blocks_per_sm *
                              static_cast<double>(transforms_each) * traits.cycles_per_transform;
        return launch_seconds * factor_of(traits.launch_factor) +
               cycles / device.cycles_per_second +
               bytes * factor_of(traits.memory_factor) /
                   (bandwidth_reached * device.bytes_per_second);
    };
    const double images = (bytes_of(shape.input_extents()) + bytes_of(shape.output_extents())) /
                          (traits.type == HALCONV_FLOAT16 ? 2 : 1);
    const double total = copying + seconds(spectra.outputs, spectra.terms + 1, images) +
                         seconds(spectra.filters, 1, spectra.filters * 8 * spectra.frequencies);
    return {total * 1e3, spectra.use, spectra.outputs / at_once};
}

}  // namespace

// A complex product has up to three sums for each output, and holds many more operands.
int fft_registers(const halconv_traits& traits) { return 3 * outputs_per_thread(traits) + 76; }

int64_t fft_tile_rows(const halconv_traits& traits, const Shape& shape) {
    return Squares(traits, shape).down.outputs;
}

Estimate estimate_fft(const halconv_traits& traits, const Shape& problem,
                      const DeviceInfo& device) {
    const Squares squares(traits, problem);
    const Shape& shape = squares.phases.shape;
    const Spectra spectra(squares);
    const double copying = polyphase_milliseconds(device, problem, squares.phases) / 1e3;
    if (device.gpu && has_one_axis(traits))
        return estimate_gpu_sections(traits, shape, spectra, device, copying);
    const double spectrum_bytes = 8 * spectra.frequencies;
    const bool stores_spectra = device.gpu && traits.fuses_transforms == 0;
    const double stored_reached =
        traits.splits_transforms != 0 ? lines_bandwidth_reached : spectra_bandwidth_reached;
    const double reached =
        (stores_spectra ? stored_reached : bandwidth_reached) / factor_of(traits.memory_factor);
    /// One launch, or one parallel loop, of equal pieces of work.
    const auto stage = [&](double pieces, double cycles_each, double bytes) {
        const double computing =
            std::ceil(pieces / device.processors) * cycles_each / device.cycles_per_second;
        const double moving = bytes / (reached * device.bytes_per_second);
        return launch_seconds * factor_of(traits.launch_factor) +
               (device.gpu ? soft_max(computing, moving) : computing + moving);
    };
    const auto transforms = [&](double count, const Extents& tensor) {
        return stage(count, traits.cycles_per_transform, count * spectrum_bytes + bytes_of(tensor));
    };
    const auto terms = static_cast<double>(spectra.terms);

    if (traits.splits_transforms != 0) {
        // Each square's columns go to memory and back. The rows of the input are transformed, and
        // the filters' spectra read, again for each output channel.
        const auto lines = [&](double transforms, double arrays) {
            return stage(device.processors,
                         transforms / 2 * traits.cycles_per_transform / device.processors,
                         arrays * spectrum_bytes);
        };
        const double products = spectra.outputs * terms;
        const double columns =  // In squares' worth. Those side by side share theirs.
            spectra.inputs * static_cast<double>(shape.output_width + shape.filter_width) /
            static_cast<double>(squares.across.squares * squares.across.parts *
                                traits.transform_size);
        const double seconds = 2 * lines(spectra.filters, 2 * spectra.filters) +
                               lines(columns, 2 * columns) +
                               lines(products + spectra.outputs, 2 * products + spectra.outputs) +
                               lines(spectra.outputs, 2 * spectra.outputs);
        return {(copying + seconds) * 1e3, spectra.use};
    }

    double seconds = transforms(spectra.filters, shape.weight_extents());
    if (traits.fuses_transforms != 0) {
        seconds += stage(spectra.outputs, (terms + 1) * traits.cycles_per_transform,
                         bytes_of(shape.input_extents()) + bytes_of(shape.output_extents()));
        return {(copying + seconds) * 1e3, spectra.use, spectra.outputs / device.processors};
    }

    const double tile = static_cast<double>(traits.tile_width) * traits.tile_channels;
    const double blocks = tiles(spectra.count, traits.tile_width) *
                          tiles(shape.group_outputs(), traits.tile_channels) *
                          static_cast<double>(shape.groups) * spectra.frequencies;
    double cycles = tile * terms * (traits.cycles_per_fma + 4 * slow_tensor_cycles(traits, device));
    if (device.gpu) {  // Its costs are those of a warp, and a multiprocessor issues for four.
        const double warps = tiles(traits.threads, 32);
        cycles = (cycles + tile * traits.cycles_per_output) / device.fma_lanes +
                 tiles(spectra.terms, traits.step_columns) * traits.cycles_per_step * warps / 4;
        cycles = std::max(cycles, product_block_cycles);
    }
    seconds += stage(blocks, cycles,
                     (spectra.inputs + spectra.filters + spectra.outputs) * spectrum_bytes) +
               transforms(spectra.inputs, shape.input_extents()) +
               transforms(spectra.outputs, shape.output_extents());
    if (device.gpu && traits.transform_size == best_square) seconds /= best_square_gain;
    return {(copying + seconds) * 1e3,
            spectra.use * spectra.outputs * spectra.frequencies / (blocks * tile),
            blocks / device.processors};
}

}  // namespace halconv::runtime
