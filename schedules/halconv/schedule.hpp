// The schedule-file interface. A schedule file holds one class and names it:
//
//     class Mine : public halconv::CudaSchedule {
//         const int threads = parameter("threads", 128, {64, 128, 256});
//
//         void describe(halconv::Traits& traits) const override { ... }  // optional
//         void schedule(halconv::Conv2d& conv) const override { ... }
//     };
//     HALCONV_SCHEDULE(Mine)
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <string_view>

#include "halconv/conv2d_fft.hpp"
#include "halconv/input_gradient.hpp"
#include "halconv/markers.hpp"
#include "halconv/separable.hpp"
#include "halconv/weight_gradient.hpp"
#include "halconv_kernel.h"

namespace halconv {

enum class Numerics {
    ordered,  ///< Every sum runs over r in its original order, in one accumulator.
    fast,     ///< Any fixed order.
    tf32,     ///< As `fast`, and tensor cores may round the operands to 10 bits.
};

/// A box of outputs. In the flat index spaces, `width` counts pixels and `height` is 1.
struct Tile {
    int width = 1, height = 1, channels = 1;

    int size() const { return width * height * channels; }
    Tile operator*(const Tile& other) const {
        return {width * other.width, height * other.height, channels * other.channels};
    }
};

/// A box of terms of the sum. In the flat index spaces, `columns` counts terms and the rest are 1.
struct Step {
    int columns = 1, rows = 1, channels = 1;

    int size() const { return columns * rows * channels; }
};

/// What a schedule says about its kernel before anything is compiled.
struct Traits {
    // These three are promises: a wrong one gives wrong answers.
    Numerics numerics = Numerics::ordered;
    IndexSpace index_space = IndexSpace::windowed;
    Accepts accepts;

    /// An FFT schedule must set this. Its tile then counts squares and channels, its step terms,
    /// and its costs are those of the product at one frequency.
    Factoring factoring;
    /// Whether an FFT schedule keeps the spectra of the input and output out of main memory, by
    /// transforming the input again for every output channel.
    bool fuses_transforms = false;

    /// Caps the registers per thread so that this many blocks fit on a multiprocessor.
    int blocks_per_sm = 1;
    /// Exceptions to that, for the launches of other root Funcs, by name.
    std::map<std::string, int> blocks_per_sm_of;

    /// Asks ptxas to keep the arithmetic in the schedule's order, by optimising less. Its own order
    /// sometimes reads registers in a way that stalls; only a measurement can tell.
    bool keep_order = false;

    // The rest feeds the cost model, which ranks kernels for the plan and candidates for the tuner.
    Tile tile;                  ///< The outputs of one block or CPU task.
    bool tiles_groups = false;  ///< Whether the tile's channels are groups.
    int tiles_per_block = 1;    ///< More if a block takes the same tile of several images.
    Step step;  ///< The terms between one barrier and the next, if tiles are staged.
    /// The terms per block, if blocks share one sum. It makes the method `split`. In a separable
    /// schedule, it is the number of terms in each subtotal.
    int split_terms = 0;
    int threads = 1;          ///< Per block.
    int shared_bytes = 0;     ///< Per block. An estimate: compiling replaces it.
    bool prefetches = false;  ///< Whether staging overlaps the arithmetic of the step before.

    /// The floats, or CPU vectors, that the innermost loop loads for each multiply-add instruction.
    float loads_per_fma = 0;
    int fetches_per_step = 0;  ///< The loads with which a thread or a CPU task stages one step,
    int indexed_fetches = 0;   ///< and those of them that work out their whole address each time.
    int store_spacing = 1;     ///< How many floats apart neighbouring threads store.
    bool uses_tensor_cores = false;  ///< Compiling replaces it.

    // A schedule may state these costs. Those that it leaves come from the counts above.
    static constexpr double unstated = -1;
    double cycles_per_fma = unstated;     ///< Of a warp or CPU core, with the loads that feed it.
    double cycles_per_row = unstated;     ///< On top of that, for each row of a filter.
    double cycles_per_step = unstated;    ///< For staging one step.
    double cycles_per_output = unstated;  ///< For storing an output from each thread, or a vector.
    double cycles_per_transform = unstated;  ///< Of a multiprocessor or CPU core, for one square.

    int window_registers = 0;  ///< About how many registers a thread keeps for a window of inputs.
    int packs_operands = 0;    ///< 1 if the kernel first copies the weight, and 2 if the input too.
    bool splits_transforms = false;  ///< Whether many blocks or tasks share one square of an FFT.

    // These ask something of the compiler, as `keep_order` does.

    /// If above 0, terms of zero bring the input channels to a multiple of it, so that a split
    /// needs no guard. It is not for a flat sum of terms. A banded sum does that for its rows,
    /// and an im2col sum for all of its terms.
    int channel_multiple = 0;
    /// Keeps in a register, for each prefetched value, the part of its address that is the same at
    /// every step.
    bool holds_offsets = false;
    /// Makes a second copy of a thread's stores, with no guards. That pays where sums are short,
    /// and no barrier comes after them.
    bool unguards_stores = false;
    bool uses_warpgroups = false;  ///< Asks for wgmma, which only sm_90 has: see warpgroups.hpp.

    // These are for prefetched tiles. `SharedTile::describe` sets the first three.
    int depth = 2;                ///< How many steps of each tile are in shared memory at once.
    bool swizzles = false;        ///< Whether their rows are shuffled against bank conflicts.
    bool copies_in_bulk = false;  ///< Whether the bulk copy engine fetches one of them.
    /// Has the threads stage a later step while this step's wgmma runs. A step may then have only
    /// one loop on tensor cores. Operands of 16 bits need this, and split ones cannot have it.
    bool overlaps_products = false;
    /// Lets a wgmma run on during the next step too. That takes one of the `depth` places.
    bool waits_late = false;
    /// Keeps the copied data out of the L1 cache. That pays if no other copy wants the same data.
    bool bypasses_l1 = false;

    /// The type of a helper's output. A 16-bit weight gradient in the im2col space may set it to
    /// HALCONV_FLOAT16, to take its sums whole and round them.
    halconv_type converts_to = HALCONV_FLOAT32;

    // The base classes, the catalog and the built-in helper kernels set the rest.
    halconv_role role = HALCONV_ROLE_CONVOLUTION;
    halconv_operation operation = HALCONV_FORWARD;
    halconv_method method = HALCONV_METHOD_DIRECT;
    bool needs_fix_up = false, clamps = false, fixes_up = false;
    int vector_lanes = 0;         ///< The floats in a CPU's vector.
    bool stages_regions = false;  ///< Whether a guard keeps a region's input in shared memory.
    int least_segments = 0;       ///< The fewest partial sums that this adder is the one for.
};

/// A parameter that `halconv tune` and `./dev try` set from the problem, instead of searching it.
enum class Fit {
    filter_height,
    filter_width,
    stride_y,
    stride_x,
    dilation_y,
    dilation_x,
    padding,
    float64,
    long_sums,
    half,
    // A kernel must work at any value of these. They can only say which one to be fastest at.
    batch,
    groups,
    group_inputs,
    group_outputs,
    output_height,
    output_width,
};

/// The size of the problem that a parameter cuts into tiles.
struct Divides {
    Fit size;
};

/// The filters that a kernel serves.
struct FilterRange {
    Sizes width, height;

    void describe(Traits& traits) const {
        traits.accepts.filter_width = width;
        traits.accepts.filter_height = height;
    }
};

/// Anything that compiles to a kernel. Schedule files derive from one of the classes below.
class Recipe {
public:
    Recipe() = default;
    Recipe(const Recipe&) = delete;
    Recipe& operator=(const Recipe&) = delete;
    virtual ~Recipe() = default;

    struct Program {
        Halide::Func output;
        std::vector<Halide::Argument> arguments;
    };

    virtual bool runs_on_gpu() const = 0;
    /// Checks the parameters with `require`, and fills in whatever differs from the defaults.
    virtual void describe(Traits& /*traits*/) const {}
    /// What holds for every schedule of this kind, before `describe`.
    virtual Traits defaults() const { return {}; }
    virtual Program program(const Traits& traits) const = 0;

protected:
    /// Declares a parameter and gives its value. `search` lists the values worth trying. Others may
    /// be set by hand, though none below 1 unless it is listed or the default.
    static int parameter(std::string_view name, int default_value,
                         std::initializer_list<int> search = {});
    static bool parameter(std::string_view name, bool default_value,
                          std::initializer_list<bool> search = {});
    /// The same, but the search adds the values that cut a size of the problem into parts as nearly
    /// equal as can be, and that lie between the least and the greatest of `search`.
    static int parameter(std::string_view name, int default_value,
                         std::initializer_list<int> search, Divides divides);
    static int parameter(std::string_view name, int default_value, Fit fit);
    static bool parameter(std::string_view name, bool default_value, Fit fit);
    /// Declares min_filter_width, max_filter_width, min_filter_height and max_filter_height, which
    /// all follow the problem.
    static FilterRange filter_parameters(Sizes defaults);

    /// A schedule takes float32 alone, unless it declares the parameter `float64` with this. Its
    /// kernels then have the types that this gives, and it must put them in `traits.accepts`.
    static Types type_parameter();
    /// Also declares `long_sums`, which keeps float32 tensors and sums in float64.
    static Types type_parameters_with_long_sums();
    /// Declares `half`. With it, the kernel takes both float16 and bfloat16, and otherwise float32.
    static Types half_parameter(bool default_value = true);
    /// Declares `half` too, for a schedule whose kernels have `usual` types by default.
    static Types or_half(const Types& usual) {
        const Types half = half_parameter(false);
        return half.element.is_float() ? usual : half;
    }

    /// Refuses this combination of parameters unless `legal`. The rule should say what to change.
    static void require(bool legal, std::string_view rule);
};

/// A schedule of one algorithm, such as `Conv2d` or `Conv2dFft`, whose axes it inherits.
template <typename Algorithm>
class ScheduleOf : public Recipe, protected Algorithm::ScheduleAxes {
public:
    /// Applies the Halide directives.
    virtual void schedule(Algorithm& conv) const = 0;

    Traits defaults() const override;
    Program program(const Traits& traits) const final;
};

// clang-format off
template <> Traits ScheduleOf<Conv2d>::defaults() const;
template <> Traits ScheduleOf<Conv2dFft>::defaults() const;
template <> Traits ScheduleOf<InputGradient>::defaults() const;
template <> Recipe::Program ScheduleOf<InputGradient>::program(const Traits& traits) const;
template <> Traits ScheduleOf<WeightGradient>::defaults() const;
template <> Recipe::Program ScheduleOf<WeightGradient>::program(const Traits& traits) const;
template <> Recipe::Program ScheduleOf<Conv2d>::program(const Traits& traits) const;
template <> Recipe::Program ScheduleOf<Conv2dFft>::program(const Traits& traits) const;
template <> Traits ScheduleOf<Separable>::defaults() const;
template <> Recipe::Program ScheduleOf<Separable>::program(const Traits& traits) const;
// clang-format on

/// The base of every schedule file. `Device` brings what a schedule may ask about its processor.
template <typename Algorithm, typename Device>
class ScheduleFor : public ScheduleOf<Algorithm>, protected Device {
public:
    bool runs_on_gpu() const final { return Device::is_gpu; }

    Traits defaults() const override {
        Traits traits = ScheduleOf<Algorithm>::defaults();
        if constexpr (!Device::is_gpu) traits.vector_lanes = Device::vector_lanes();
        return traits;
    }
};

struct OnCuda {
    static constexpr bool is_gpu = true;
};

/// What a CPU schedule may ask about the instruction set that it is being compiled for.
struct CpuVectors {
    /// The sums in a vector: 16 with AVX-512, 8 with AVX2 and 4 with NEON, or half as many in
    /// float64.
    static int vector_lanes();
    static int vector_registers();  ///< 32, or 16 with AVX2.
};

struct OnCpu : CpuVectors {
    static constexpr bool is_gpu = false;

    /// The width, a multiple of `multiple`, of the fewest equal tiles no wider than `most`. A
    /// tile's loop runs to its end, guarded or not, so any overhang wastes time.
    static Halide::Expr even_tile(const Halide::Expr& width, int most, int multiple) {
        const Halide::Expr tiles = (width - 1) / most + 1;
        return Halide::clamp((width - 1) / (tiles * multiple) + 1, 1, most / multiple) * multiple;
    }

    /// For a schedule that copies all the pixels under a tile: refuses the strides and dilations at
    /// which that would be far more than the tile reads.
    static void accept_dense_windows(Traits& traits) {
        traits.accepts.stride_x = traits.accepts.stride_y = Sizes::up_to(32);
        traits.accepts.dilation_y = Sizes::up_to(64);
        traits.accepts.dilation_x = Sizes::up_to(4096);
    }
};

/// Schedules of the direct sum. On a GPU, loop partitioning starts switched off: a second copy of a
/// loop's body for the edges costs more instruction cache and registers than the guards it saves.
using DirectSchedule = ScheduleOf<Conv2d>;
using CudaSchedule = ScheduleFor<Conv2d, OnCuda>;
using CpuSchedule = ScheduleFor<Conv2d, OnCpu>;

/// Schedules of the FFT. Their numerics are `fast`, and their stride and dilation 1.
using FftSchedule = ScheduleOf<Conv2dFft>;
using CudaFftSchedule = ScheduleFor<Conv2dFft, OnCuda>;
using CpuFftSchedule = ScheduleFor<Conv2dFft, OnCpu>;

/// Schedules of the input gradient on channels-last tensors. Forward kernels compute it otherwise.
using CudaInputSchedule = ScheduleFor<InputGradient, OnCuda>;

/// Schedules of the weight gradient.
using WeightSchedule = ScheduleOf<WeightGradient>;
using CudaWeightSchedule = ScheduleFor<WeightGradient, OnCuda>;
using CpuWeightSchedule = ScheduleFor<WeightGradient, OnCpu>;

/// Schedules of both passes of a separable filter.
using SeparableSchedule = ScheduleOf<Separable>;
using CudaSeparableSchedule = ScheduleFor<Separable, OnCuda>;
using CpuSeparableSchedule = ScheduleFor<Separable, OnCpu>;

/// The size of a float in the kernel that is being compiled: 8 in float64, and otherwise 4.
int element_bytes();

/// One axis of a staged tile.
struct Extent {
    Halide::Var axis;
    int size;
};

/// Fixes the extent of each of a Func's axes: to its size in `box`, or else to 1. Those of `box`
/// are stored innermost.
void bound_to(Halide::Func func, const std::vector<Extent>& box);

/// Makes `consumer` read `view` wherever it read `source`. Like Func::in, but the view may take its
/// own route to the same values, such as through a copy with another layout.
void read_through(const Halide::Func& consumer, const Halide::Func& source,
                  const Halide::Func& view);

constexpr int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
constexpr int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

/// The `main` of a schedule's generator executable.
int generator_main(int argc, char** argv, const char* file, std::unique_ptr<Recipe> (*make)());

}  // namespace halconv

#define HALCONV_SCHEDULE(Class)                                                              \
    int main(int argc, char** argv) {                                                        \
        return halconv::generator_main(                                                      \
            argc, argv, __FILE__,                                                            \
            []() -> std::unique_ptr<halconv::Recipe> { return std::make_unique<Class>(); }); \
    }
