// The cost model for direct sums, whole or split into parts.
#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/channels_last.hpp"
#include "planning/cost_model.hpp"
#include "problem/tensor.hpp"

namespace halconv::runtime {

namespace {

/// A weight gradient's sums, in the forward sizes that halconv/weight_gradient.hpp maps them to.
Shape as_tiled(const Shape& gradient) {
    Shape s = gradient;
    s.operation = HALCONV_FORWARD;
    s.output_width = gradient.filter_width;
    s.output_height = gradient.filter_height * gradient.group_inputs();
    s.filter_width = gradient.segments.columns, s.filter_height = gradient.segments.rows;
    s.batch = gradient.segments.count;
    s.in_channels = s.groups;
    return s;
}

double bytes_moved(const halconv_traits& traits, const Shape& shape) {
    return static_cast<double>(size_of(static_cast<ElementType>(traits.type))) * shape.elements();
}

double channel_tiles(const halconv_traits& traits, const Shape& shape) {
    if (traits.index_space == HALCONV_SPACE_BUNDLED)
        return tiles(shape.groups, traits.tile_channels / traits.most_group_outputs);
    const bool of_groups = traits.tiles_groups != 0;
    return tiles(shape.group_outputs(), of_groups ? 1 : traits.tile_channels) *
           tiles(shape.groups, of_groups ? traits.tile_channels : 1);
}

/// A problem, cut up by one kernel's tiles.
struct Work {
    /// Each block takes `depth` terms of its sums, and runs through them all however few are left.
    Work(const halconv_traits& traits, const Shape& shape, int64_t depth, bool adds_parts)
        : tile(static_cast<double>(traits.tile_width) * traits.tile_height * traits.tile_channels),
          bytes(bytes_moved(traits, shape)) {
        const bool im2col = traits.index_space == HALCONV_SPACE_IM2COL;
        const bool flat =
            im2col || (traits.index_space != HALCONV_SPACE_WINDOWED && traits.channels_last == 0);
        // A forward kernel with tensor maps steps through one tap at a time.
        const bool by_taps =
            traits.index_space == HALCONV_SPACE_FOLDED || (im2col && traits.step_channels > 1);
        const bool flat_terms = flat && !by_taps;
        const int64_t images = std::max(traits.tiles_per_block, 1);
        const bool folds = flat && traits.index_space != HALCONV_SPACE_FLAT &&
                           traits.operation != HALCONV_WEIGHT_GRADIENT;
        const int64_t folded = folds ? shape.batch : images;
        tile *= static_cast<double>(images);
        const int64_t pixels = shape.output_width * shape.output_height;
        const double grid = (flat ? tiles(pixels * folded, traits.tile_width)
                                  : tiles(shape.output_width, traits.tile_width) *
                                        tiles(shape.output_height, traits.tile_height)) *
                            channel_tiles(traits, shape) * tiles(shape.batch, folded);
        const double splits = tiles(shape.terms(), depth);
        const auto outputs = static_cast<double>(element_count(shape.output_extents()));

        blocks = grid * splits;
        tile_use = outputs / (grid * tile);
        terms = static_cast<double>(depth);
        rows = im2col ? 1 : terms / static_cast<double>(shape.filter_width);
        // A band has the columns under eight pixels.
        const bool has_band =
            traits.index_space == HALCONV_SPACE_BANDED && traits.operation == HALCONV_FORWARD;
        int64_t columns = shape.filter_width + (has_band ? 7 : 0), lines = shape.filter_height;
        if (traits.index_space == HALCONV_SPACE_CLIPPED) {  // The pixels under a tile.
            columns = std::min(shape.width, columns + traits.tile_width - 1);
            lines = std::min(shape.height, lines + traits.tile_height - 1);
        }
        steps = flat_terms ? tiles(depth, traits.step_columns)
                           : tiles(columns, traits.step_columns) * tiles(lines, traits.step_rows) *
                                 tiles(shape.group_inputs(), traits.step_channels);
        // Terms of zero may fill the last step of channels.
        if (traits.channel_multiple > 0)
            terms = steps * traits.step_columns * traits.step_rows * traits.step_channels;
        // Unpacked pixels are copied four at a time only where each four are neighbours in memory.
        if (traits.index_space == HALCONV_SPACE_FOLDED && traits.filter_width.max == 1 &&
            (pixels % 4 != 0 || shape.stride_x * shape.stride_y > 1 || shape.padded()))
            steps *= 1.5;
        // Where an image has next to no pixels, each that a warp stores is in another cache line.
        // So is each that it fetches, unless the input was packed.
        if (traits.index_space == HALCONV_SPACE_FOLDED && pixels < 4) {
            stores_per_output = 8;
            if (traits.packs_operands < 2) steps *= 3;
        }
        // A CPU's tile of channels is turned and stored eight pixels at a time, however few it has.
        if (traits.vector_lanes > 0 && traits.tile_channels >= traits.vector_lanes &&
            traits.operation == HALCONV_FORWARD && pixels < 4)
            lone_outputs = traits.tile_channels * static_cast<double>(pixels);
        // A depthwise tile that overhangs a small image stages mostly zeros, which need no fetch.
        if (traits.tiles_groups != 0 && traits.shared_bytes > 0 && traits.prefetches == 0 &&
            traits.channels_last == 0) {
            const auto staged = static_cast<double>((traits.tile_width + shape.filter_width) *
                                                    (traits.tile_height + shape.filter_height));
            steps *= std::min(1.0, 0.4 + static_cast<double>(shape.width * shape.height) / staged);
        }
        // A band is staged once. Its steps count as rows, for the loads that each makes.
        if (has_band) rows = std::exchange(steps, 1);
        // Partial sums, and a batch folded into the pixels, take a second pass.
        const bool second_pass = adds_parts || traits.index_space == HALCONV_SPACE_FLAT_BATCH;
        launches = second_pass ? 2 : 1;
        second_pass_bytes = second_pass ? 8 * outputs * splits : 0;
        // Packing is a pass too, but it overlaps the launch after it.
        const double rounding = terms / static_cast<double>(depth);
        for (int i = 0; i < traits.packs_operands; ++i) {
            const Extents packed = i == 0 ? shape.weight_extents() : shape.input_extents();
            second_pass_bytes += 8 * rounding * static_cast<double>(element_count(packed));
            launches += 0.5;
        }
    }

    /// The bulk copy engine takes about four times as long over a row of a tile that lies beyond
    /// its tensor. A row that the tensor ends in is slow too, and most so if it ends inside a
    /// sector. `inputs` are the channels that a sum takes at each tap, and `outputs` those of the
    /// tiles.
    void count_overhanging_rows(const halconv_traits& traits, int64_t inputs, int64_t outputs) {
        if (traits.through_maps == 0) return;
        const int64_t row =
            filled_up(traits, inputs) * size_of(static_cast<ElementType>(traits.type));
        const double ends = row % HALCONV_MAPPED_ROW_BYTES == 0 ? 0 : row % 32 == 0 ? 0.3 : 1;
        const double channels = traits.tile_channels;
        const double beyond =
            channels - static_cast<double>(outputs) / tiles(outputs, traits.tile_channels);
        const double factor = 1 + 2 * ends / tiles(row, HALCONV_MAPPED_ROW_BYTES) +
                              3.5 * beyond / (channels + traits.tile_width);
        terms *= factor, steps *= factor;
    }

    double tile, bytes;
    double blocks = 0, tile_use = 0;
    double terms = 0, rows = 0, steps = 0;  ///< Of one block.
    double stores_per_output = 1;           ///< In the time of a coalesced one.
    double lone_outputs = 0;                ///< Of one CPU task: those that share no store.
    double launches = 0, second_pass_bytes = 0;
};

/// From ptxas, or guessed for a candidate not yet compiled: ptxas uses what room it is given.
int registers_per_thread(const halconv_traits& traits) {
    if (traits.registers > 0) return traits.registers;
    return std::min(register_cap(traits), direct_registers(traits) * 3 / 2);
}

int resident_blocks(const halconv_traits& traits, const DeviceInfo& device) {
    const int warps = (traits.threads + 31) / 32;
    const int warps_per_scheduler = 16384 / (32 * ((registers_per_thread(traits) + 7) / 8 * 8));
    const int shared_bytes = traits.shared_bytes + 1024;  // The driver reserves a kilobyte.
    return std::max(1,
                    std::min({4 * warps_per_scheduler / warps, device.threads_per_sm / 32 / warps,
                              device.shared_bytes_per_sm / shared_bytes, 32}));
}

Estimate estimate_gpu(const halconv_traits& traits, const Work& work, const DeviceInfo& device) {
    const GpuCosts& costs = device.costs;
    const double warps = tiles(traits.threads, 32);
    const double issue =
        costs.block_issue +
        work.tile / traits.threads *
            (work.terms * (traits.cycles_per_fma + slow_tensor_cycles(traits, device)) +
             work.stores_per_output * traits.cycles_per_output) +
        work.rows * traits.cycles_per_row + work.steps * traits.cycles_per_step;
    const double staging_wait =
        costs.barrier_wait +
        traits.cycles_per_step *
            (traits.prefetches != 0 ? costs.prefetched_wait : costs.fetched_wait);
    const double wait =
        costs.block_wait + work.steps * (traits.shared_bytes > 0 ? staging_wait : costs.load_wait);

    // A multiprocessor's four schedulers each issue for one warp a cycle. While one block waits,
    // the others that are resident can use them.
    const double alone = (std::ceil(warps / 4) + costs.lone_warp_stalls) * issue + wait;
    const double per_warp =
        issue * 128 / device.fma_lanes * (std::fmod(warps, 4) == 0 ? 1 : costs.uneven_warps);
    const auto wave_cycles = [&](double blocks) {
        const double busy = std::ceil(blocks * warps / 4) * per_warp;
        return blocks > 1 ? soft_max(alone, busy) : blocks * std::max(alone, busy);
    };
    const double resident = resident_blocks(traits, device);
    const double per_sm = std::ceil(work.blocks / device.processors);
    const double last_wave = std::fmod(per_sm, resident);
    double cycles = std::floor(per_sm / resident) * wave_cycles(resident) + wave_cycles(last_wave);
    if (per_sm > resident && last_wave > 0) {
        // Late blocks go wherever there is room first, not evenly. With no multiprocessor to spare,
        // one is likely to get a block too many.
        const double fullness = work.blocks / device.processors - (per_sm - 1);
        cycles +=
            0.4 * std::pow(fullness, 8) * (wave_cycles(last_wave + 1) - wave_cycles(last_wave));
    }
    const double bandwidth =
        costs.bandwidth_reached * device.bytes_per_second / factor_of(traits.memory_factor);
    // Every block fetches its weights anew, which a tile of few pixels cannot hide.
    const double weights = traits.channels_last != 0 ? 0 : work.terms * traits.tile_channels;
    const double refetching =
        4 * work.blocks * weights / (costs.cache_bandwidth * device.bytes_per_second);
    const double computing = std::max(cycles / device.cycles_per_second, refetching);
    const double seconds = soft_max(computing, work.bytes / bandwidth) +
                           work.second_pass_bytes / bandwidth +
                           work.launches * costs.launch_seconds * factor_of(traits.launch_factor);
    return {seconds * 1e3, work.tile_use, work.blocks / (resident * device.processors)};
}

Estimate estimate_cpu(const halconv_traits& traits, const Work& work, const DeviceInfo& device) {
    constexpr double start_seconds = 2e-6;  // To wake the threads.
    constexpr double lone_output_cycles = 100;
    const double lanes = traits.vector_lanes > 0 ? traits.vector_lanes : 8;
    const double task =
        work.tile * (work.terms * traits.cycles_per_fma + traits.cycles_per_output / lanes) +
        work.rows * traits.cycles_per_row + work.steps * traits.cycles_per_step +
        work.lone_outputs * lone_output_cycles;
    const double cycles = std::ceil(work.blocks / device.processors) * task;
    const double bytes = (work.bytes + work.second_pass_bytes) * factor_of(traits.memory_factor);
    const double seconds = cycles / device.cycles_per_second + bytes / device.bytes_per_second +
                           work.launches * start_seconds * factor_of(traits.launch_factor);
    return {seconds * 1e3, work.tile_use, work.blocks / device.processors};
}

Estimate estimate_work(const halconv_traits& traits, const Work& work, const DeviceInfo& device) {
    return device.gpu ? estimate_gpu(traits, work, device) : estimate_cpu(traits, work, device);
}

/// It is priced as a forward sum with the terms of one phase.
Estimate estimate_input_gradient(const halconv_traits& traits, const Shape& gradient,
                                 const DeviceInfo& device) {
    Shape s = gradient;
    s.operation = HALCONV_FORWARD;
    std::swap(s.in_channels, s.out_channels);
    s.output_width = gradient.width, s.output_height = gradient.height;
    s.filter_width = divide_up(s.filter_width, s.stride_x);
    s.filter_height = divide_up(s.filter_height, s.stride_y);
    const auto priced = [&](const Shape& phase, int64_t phases) {
        Work work(traits, phase, phase.terms(), /*adds_parts=*/false);
        work.blocks *= static_cast<double>(phases);
        work.bytes = bytes_moved(traits, gradient);
        work.count_overhanging_rows(traits, gradient.group_outputs(), gradient.group_inputs());
        return estimate_work(traits, work, device);
    };
    if (traits.index_space != HALCONV_SPACE_IM2COL) return priced(s, 1);

    // Each phase has blocks of its own, and each tap takes whole steps. On a full device the
    // average phase counts, and on an empty one the longest.
    s.output_width = divide_up(s.output_width, s.stride_x);
    s.output_height = divide_up(s.output_height, s.stride_y);
    const int64_t tap = divide_up(s.group_inputs(), traits.step_columns) * traits.step_columns;
    const int64_t phases = s.stride_x * s.stride_y;
    s.in_channels = tap * s.groups;
    Shape average = s;
    average.filter_width = average.filter_height = 1;
    average.in_channels = divide_up(tap * gradient.taps(), phases) * s.groups;
    return std::ranges::max(priced(average, phases), priced(s, 1), {}, &Estimate::milliseconds);
}

}  // namespace

int direct_registers(const halconv_traits& traits) {
    const int sums = outputs_per_thread(traits);
    return sums + 28 + sums / 8 + traits.window_registers;
}

Estimate estimate_direct(const halconv_traits& traits, const Shape& problem,
                         const DeviceInfo& device) {
    if (problem.is_input_gradient()) return estimate_input_gradient(traits, problem, device);
    Shape shape = in_bundles(traits, problem);
    shape.in_channels = filled_up(traits, shape.in_channels);
    shape.segments = segments_for(traits, shape, device.processors);
    const Shape tiled = shape.is_weight_gradient() ? as_tiled(shape) : shape;
    const bool adds_parts = shape.is_weight_gradient() && shape.segments.count > 1;
    Work work(traits, tiled, tiled.terms(), adds_parts);
    work.bytes = bytes_moved(traits, shape);
    work.count_overhanging_rows(traits, shape.group_inputs(), shape.group_outputs());
    return estimate_work(traits, work, device);
}

Estimate estimate_split(const halconv_traits& traits, const Shape& shape,
                        const DeviceInfo& device) {
    return estimate_work(traits, {traits, shape, traits.split_terms, /*adds_parts=*/true}, device);
}

}  // namespace halconv::runtime
