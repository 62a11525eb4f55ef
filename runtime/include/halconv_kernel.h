/* The contract between a compiled kernel and the runtime. The schedule compiler writes code against
 * this header; programs that only run convolutions do not need it.
 *
 * Stored kernels must keep loading, so structs here grow only at their ends, and a new field's
 * zero means "as before". */
#ifndef HALCONV_KERNEL_H
#define HALCONV_KERNEL_H

#include "halconv.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HALCONV_KERNEL_VERSION 3

typedef enum halconv_target {
    HALCONV_TARGET_CUDA = 0,
    HALCONV_TARGET_OPENCL = 1, /* A CUDA schedule, compiled to be checked without a GPU. */
    HALCONV_TARGET_AVX512 = 2,
    HALCONV_TARGET_AVX2 = 3,
    HALCONV_TARGET_NEON = 4
} halconv_target;

typedef enum halconv_index_space {
    HALCONV_SPACE_WINDOWED = 0,
    HALCONV_SPACE_FLAT = 1,
    HALCONV_SPACE_FLAT_BATCH = 2,
    HALCONV_SPACE_FOLDED = 3
} halconv_index_space;

/* How a kernel factors the sum. The runtime keeps a cost model and rules for each. */
typedef enum halconv_method {
    HALCONV_METHOD_UNSTATED = 0, /* In kernels of version 1. halconv::upgraded works it out. */
    HALCONV_METHOD_DIRECT = 1,   /* One accumulator takes all of an output's terms. */
    HALCONV_METHOD_SPLIT = 2,    /* Blocks each sum a part, and a second pass adds the parts. */
    HALCONV_METHOD_FFT = 3       /* Products of Fourier transforms, tile by tile. */
} halconv_method;

/* What a kernel is for. A plan chooses among convolutions, and the others help it. */
typedef enum halconv_role {
    HALCONV_ROLE_CONVOLUTION = 0,
    HALCONV_ROLE_REPACK = 1, /* Copies between layouts. */
    HALCONV_ROLE_SURVEY = 2, /* Finds whether an FFT gave any NaN or Inf. */
    HALCONV_ROLE_GUARD = 3,  /* Finds and recomputes the outputs that an FFT cannot vouch for. */
    HALCONV_ROLE_FLIP = 4,   /* Makes the filters of an input gradient. */
    HALCONV_ROLE_INTERLEAVE = 5,   /* Puts the phases of a strided input gradient together. */
    HALCONV_ROLE_ADD_SEGMENTS = 6, /* Adds up the partial sums of a weight gradient. */
    HALCONV_ROLE_EXTEND = 7,       /* Copies an image, with padding that repeats its pixels. */
    HALCONV_ROLE_FOLD = 8,         /* The gradient of that. */
    HALCONV_ROLE_SPLIT_PHASES = 9, /* Deals out every so-manyth pixel or tap, for an FFT. */
    HALCONV_ROLE_JOIN_PHASES = 10  /* Puts the phases of that FFT's output together. */
} halconv_role;

/* With the argument `fix_up_blocks` above 0, a kernel whose trait `fixes_up` is set computes only
 * the tiles that hold a NaN or an Inf. A GPU launches at most that many blocks, and they look only
 * if one of this many floats of the survey is Inf. */
#define HALCONV_SURVEY_SIZE 32

/* A weight gradient's partial sums are added in bundles of this many, and there are at most as many
 * bundles. It is part of what `ordered` promises. */
#define HALCONV_BUNDLE_SIZE 32

typedef struct halconv_range {
    int32_t min, max;
} halconv_range;

/* The traits: what a schedule says about one kernel. To add one, append a TRAIT row. That makes it
 * a member of the halconv::Traits that a schedule fills in and of the halconv_traits that the
 * runtime reads, and carries it through descriptors and tuning records. It starts as zero.
 *
 * The other rows are for what a schedule says in a richer form, such as a Tile or a range of Sizes.
 * They name the value that is stored, and halconv/schedule.hpp explains it. */
// clang-format off
#define HALCONV_TRAITS(TRAIT, STORED, RANGE)                                  \
    STORED(int32_t, numerics, traits.numerics)                                \
    STORED(int32_t, index_space, traits.index_space)                          \
    RANGE(filter_height) RANGE(filter_width)                                  \
    RANGE(stride_y) RANGE(stride_x)                                           \
    RANGE(dilation_y) RANGE(dilation_x)                                       \
    RANGE(group_inputs)                                                       \
    STORED(int32_t, accepts_padding, traits.accepts.padding)                  \
    STORED(int32_t, tile_width, traits.tile.width)                            \
    STORED(int32_t, tile_height, traits.tile.height)                          \
    STORED(int32_t, tile_channels, traits.tile.channels)                      \
    STORED(int32_t, step_columns, traits.step.columns)                        \
    STORED(int32_t, step_rows, traits.step.rows)                              \
    STORED(int32_t, step_channels, traits.step.channels)                      \
    STORED(int32_t, split_terms, traits.split_terms)                          \
    STORED(int32_t, prefetches, traits.prefetches)                            \
    STORED(int32_t, threads, traits.threads)                                  \
    STORED(int32_t, blocks_per_sm, traits.blocks_per_sm)                      \
    STORED(int32_t, shared_bytes, traits.shared_bytes)                        \
    STORED(int32_t, registers, 0)   /* These two come from ptxas, */          \
    STORED(int32_t, spill_bytes, 0) /* and are 0 until it has run. */         \
    STORED(float, cycles_per_fma, traits.cycles_per_fma)                      \
    STORED(float, cycles_per_row, traits.cycles_per_row)                      \
    STORED(float, cycles_per_step, traits.cycles_per_step)                    \
    STORED(float, cycles_per_output, traits.cycles_per_output)                \
    STORED(int32_t, transform_size, traits.factoring.size)                    \
    STORED(int32_t, filter_part, traits.factoring.filter_part)                \
    STORED(int32_t, fuses_transforms, traits.fuses_transforms)                \
    STORED(float, cycles_per_transform, traits.cycles_per_transform)          \
    STORED(int32_t, tiles_groups, traits.tiles_groups)                        \
    /* A halconv_operation and a halconv_method. The base class sets both. */ \
    TRAIT(int32_t, operation)                                                 \
    TRAIT(int32_t, method)                                                    \
    /* About how many registers a thread keeps for a window of inputs. */     \
    TRAIT(int32_t, window_registers)                                          \
    /* A halconv_role. */                                                     \
    TRAIT(int32_t, role)                                                      \
    /* Whether a NaN or Inf may spread, until a fix-up kernel has run. */     \
    TRAIT(int32_t, needs_fix_up)                                              \
    /* Whether it can be that kernel. The catalog asks for this. */           \
    TRAIT(int32_t, fixes_up)                                                  \
    /* From the compiler: a bit for each entry that, in a cubin for sm_90 or  \
     * later, may start before the last launch ends, and then waits. */       \
    TRAIT(int32_t, early_entries)                                             \
    /* Asks the compiler to keep in a register, for each prefetched float, */ \
    /* the part of its address that is the same at every step. */             \
    TRAIT(int32_t, holds_offsets)                                             \
    /* Asks it for a second copy of a thread's stores, with no guards. That */ \
    /* pays where sums are short, and no barrier comes after them. */         \
    TRAIT(int32_t, unguards_stores)                                           \
    /* For the cost model: 1 if it first copies the weight, 2 if the input */ \
    /* too. */                                                                \
    TRAIT(int32_t, packs_operands)                                            \
    /* If above 0, terms of zero bring the input channels to a multiple of */  \
    /* it, so that a split needs no guard. Not for a flat sum of terms. */    \
    TRAIT(int32_t, channel_multiple)                                          \
    /* From the compiler: whether it multiplies on tensor cores. */           \
    TRAIT(int32_t, uses_tensor_cores)                                         \
    /* Whether it reads the clamp's bounds. If not, another pass clamps. */   \
    TRAIT(int32_t, clamps)                                                    \
    /* Whether many blocks or tasks share one square of an FFT. */            \
    TRAIT(int32_t, splits_transforms)                                         \
    /* Asks for wgmma, which only sm_90 has: see halconv/warpgroups.hpp. */   \
    TRAIT(int32_t, uses_warpgroups)                                           \
    STORED(int32_t, transforms_rows_only, traits.factoring.rows_only)

/* A pipeline's arguments, after the address of a pointer to its halconv_call. Each is the address of
 * a halide_buffer_t or of a scalar. To add one, append a row: a stored kernel reads no further than
 * the rows that it was compiled with. halconv/operands.hpp explains them. */
#define HALCONV_ARGUMENTS(BUFFER, SCALAR)                        \
    BUFFER(input) BUFFER(weight) BUFFER(bias)                    \
    SCALAR(int32_t, filter_height) SCALAR(int32_t, filter_width) \
    SCALAR(int32_t, stride_y) SCALAR(int32_t, stride_x)          \
    SCALAR(int32_t, dilation_y) SCALAR(int32_t, dilation_x)      \
    SCALAR(int32_t, pad_top) SCALAR(int32_t, pad_left)           \
    SCALAR(int32_t, output_height) SCALAR(int32_t, output_width) \
    SCALAR(int32_t, has_bias)                                    \
    SCALAR(float, zero)                                          \
    BUFFER(output)                                               \
    SCALAR(int32_t, fix_up_blocks)                               \
    BUFFER(survey)                                               \
    BUFFER(estimate)                                             \
    SCALAR(int32_t, square_size) SCALAR(int32_t, square_rows)    \
    SCALAR(float, floor_over_rtol)                               \
    SCALAR(int32_t, segment_rows) SCALAR(int32_t, segment_columns) \
    SCALAR(float, clamp_low) SCALAR(float, clamp_high)           \
    SCALAR(int32_t, square_columns)                              \
    SCALAR(int32_t, reach_rows) SCALAR(int32_t, reach_columns)

/* What the kernel that interleaves is told about each axis. The runtime's problem/phases.hpp
 * explains them. */
#define HALCONV_PHASE_AXIS(FIELD)                                                        \
    FIELD(stride) FIELD(dilation) FIELD(pad) FIELD(divisor) FIELD(period) FIELD(inverse) \
    FIELD(first_phases) FIELD(first_length) FIELD(first_origin)                          \
    FIELD(second_phases) FIELD(second_length) FIELD(second_origin)

/* And the one that splits phases. halconv/polyphase.hpp shows what it does with them. */
#define HALCONV_SPLIT_AXIS(FIELD)                                           \
    FIELD(spacing) FIELD(pad) FIELD(channel_phases) FIELD(channel_step)     \
    FIELD(image_phases) FIELD(image_step)
// clang-format on

/* For reading those tables. */
#define HALCONV_SKIP(...)
#define HALCONV_MEMBER(type, name) type name;
#define HALCONV_STORED_MEMBER(type, name, value) type name;
#define HALCONV_RANGE_MEMBER(name) halconv_range name;

typedef struct halconv_traits {
    HALCONV_TRAITS(HALCONV_MEMBER, HALCONV_STORED_MEMBER, HALCONV_RANGE_MEMBER)
} halconv_traits;

/* Device code. Architecture 90 is a cubin for sm_90; 0 is source text (PTX or OpenCL C). */
typedef struct halconv_code {
    int32_t architecture;
    const char* bytes;
} halconv_code;

/* A time taken by this kernel. Among kernels measured on a problem, the plan takes the fastest.
 * `device` is a name, then optionally ", 8 threads" or ", 132 multiprocessors". */
typedef struct halconv_measurement {
    const char* problem;
    const char* device;
    double milliseconds;
} halconv_measurement;

/* The plan options under which a measured kernel was the fastest. */
typedef struct halconv_contest {
    int32_t numerics; /* halconv_numerics */
    double rtol;
} halconv_contest;

typedef struct halconv_kernel {
    uint32_t version; /* HALCONV_KERNEL_VERSION */
    int32_t target;   /* halconv_target */
    const char* name;
    const char* schedule;
    const char* parameters; /* "name=value name=value" */

    int (*pipeline)(void** arguments); /* The Halide pipeline: see HALCONV_ARGUMENTS. */

    /* Each list ends with an element whose pointer is null. */
    const char* const* entries; /* The device functions that the pipeline launches. */
    const halconv_code* code;
    const halconv_measurement* measurements;

    size_t traits_size;
    const halconv_traits* traits;

    /* From version 2. Other names that select this kernel, ending with a null pointer; or null. */
    const char* const* former_names;
    /* From version 3. One for each measurement; or null for the kernel's own numerics. */
    const halconv_contest* contests;
} halconv_kernel;

struct halide_buffer_t;
typedef int (*halconv_task)(void* call, int index, uint8_t* closure);

/* One run of a pipeline. A kernel calls these instead of Halide's runtime, which is why a program
 * with Halide pipelines of its own shares no symbol or hook with halconv. Each int is 0 on success.
 */
typedef struct halconv_call halconv_call;
struct halconv_call {
    /* Says whether the next root stage is wanted; if not, its launches do nothing. A stage or
     * buffer is `of_weights` if it depends on no other tensor. A dry run wants no stage at all. */
    int (*begin_stage)(halconv_call*, int of_weights);
    /* `shape` is the grid's x, y and z, the block's x, y and z, and the shared bytes. `sizes` ends
     * with 0. Where `is_buffer` is set, the argument is a halide_buffer_t. */
    int (*launch)(halconv_call*, int entry, const int32_t* shape, const size_t* sizes,
                  void** arguments, const int8_t* is_buffer);
    int (*parallel_for)(halconv_call*, halconv_task task, int min, int extent, uint8_t* closure);
    /* Room in the caller's workspace, for a device buffer that has none or for a host array. */
    int (*place_buffer)(halconv_call*, struct halide_buffer_t* buffer, int of_weights);
    void* (*place_array)(halconv_call*, uint64_t bytes, int of_weights);
    /* Host memory for the length of one task, released in the reverse order. */
    void* (*allocate)(halconv_call*, uint64_t bytes);
    int (*release)(halconv_call*, void* memory);
    int (*fail)(halconv_call*, const char* message);
    /* For profiles, after `begin_stage`: the root Func's name, those of all the Funcs that it
     * computes with a space before each, and the size of the buffers that it reads and writes. */
    int (*describe_stage)(halconv_call*, const char* name, const char* funcs, double bytes);
};

/* Offers a kernel to every later plan. It must stay loaded. Libraries made by halconv_add_kernel
 * call this when the program starts. */
HALCONV_API halconv_status halconv_register_kernel(const halconv_kernel* kernel);

#ifdef __cplusplus
}

namespace halconv {

/// Calls `visit(name, field)` for each number in a halconv_traits, which may be const.
template <typename Stored, typename Visitor>
void for_each_trait(Stored& traits, Visitor visit) {
#define HALCONV_VISIT(type, name) visit(#name, traits.name);
#define HALCONV_VISIT_STORED(type, name, value) visit(#name, traits.name);
#define HALCONV_VISIT_RANGE(name) \
    visit(#name ".min", traits.name.min), visit(#name ".max", traits.name.max);
    HALCONV_TRAITS(HALCONV_VISIT, HALCONV_VISIT_STORED, HALCONV_VISIT_RANGE)
#undef HALCONV_VISIT
#undef HALCONV_VISIT_STORED
#undef HALCONV_VISIT_RANGE
}

inline bool starts_early(const halconv_traits& traits, size_t entry) {
    return entry < 31 && (traits.early_entries >> entry & 1) != 0;
}

/// Fills in what a kernel or a tuning record of version 1 left to be guessed from its other traits.
inline halconv_traits upgraded(halconv_traits traits) {
    if (traits.method != HALCONV_METHOD_UNSTATED) return traits;
    traits.method = traits.split_terms > 0 ? HALCONV_METHOD_SPLIT : HALCONV_METHOD_DIRECT;
    if (traits.transform_size > 0) traits.method = HALCONV_METHOD_FFT;
    if (traits.cycles_per_row > 0) traits.window_registers = 24;
    return traits;
}

}  // namespace halconv
#endif

#endif
