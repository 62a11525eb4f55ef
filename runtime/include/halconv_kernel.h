/* The contract between a compiled kernel and the runtime. The schedule compiler writes code against
 * this header; programs that only run convolutions do not need it.
 *
 * Stored kernels must keep loading. A new trait goes at the end of its topic, and its zero means
 * "as before". Any other change needs a new version, and an entry in the runtime's
 * kernels/released.cpp. */
#ifndef HALCONV_KERNEL_H
#define HALCONV_KERNEL_H

#include "halconv.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HALCONV_KERNEL_VERSION 4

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
    HALCONV_SPACE_FOLDED = 3,
    HALCONV_SPACE_BANDED = 4,
    HALCONV_SPACE_BUNDLED = 5,
    HALCONV_SPACE_IM2COL = 6,
    HALCONV_SPACE_CLIPPED = 7
} halconv_index_space;

/* How a kernel factors the sum. The runtime keeps a cost model and rules for each. */
typedef enum halconv_method {
    HALCONV_METHOD_DIRECT = 1,   /* One accumulator takes all of an output's terms. */
    HALCONV_METHOD_SPLIT = 2,    /* Blocks each sum a part, and a second pass adds the parts. */
    HALCONV_METHOD_FFT = 3,      /* Products of Fourier transforms, tile by tile. */
    HALCONV_METHOD_SEPARABLE = 4 /* Both passes of a separable filter. */
} halconv_method;

/* What a kernel is for. A plan chooses among convolutions, and the others help it. */
typedef enum halconv_role {
    HALCONV_ROLE_CONVOLUTION = 0,
    HALCONV_ROLE_CONVERT = 1,      /* Copies between layouts, flips filters and draws borders. */
    HALCONV_ROLE_SURVEY = 2,       /* Finds whether an FFT gave any NaN or Inf. */
    HALCONV_ROLE_GUARD = 3,        /* Marks the outputs that an FFT cannot vouch for. */
    HALCONV_ROLE_INTERLEAVE = 4,   /* Puts the phases of a strided input gradient together. */
    HALCONV_ROLE_ADD_SEGMENTS = 5, /* Adds up the partial sums of a weight gradient. */
    HALCONV_ROLE_FOLD = 6,         /* Adds up the gradients of a pixel's copies in the padding. */
    HALCONV_ROLE_SPLIT_PHASES = 7, /* Deals pixels or taps out to phases, for an FFT. */
    HALCONV_ROLE_JOIN_PHASES = 8,  /* Puts the phases of that FFT's output together. */
    HALCONV_ROLE_LISTS = 9,        /* Computes marked outputs where they are scattered. */
    HALCONV_ROLE_MASK = 10         /* Copies or marks the outputs that a caller's mask picks. */
} halconv_role;

/* What the kernel that converts does to each element. All but the first end with the clamp. */
typedef enum halconv_effect {
    HALCONV_EFFECT_NONE = 0,
    HALCONV_EFFECT_CLAMP = 1,
    HALCONV_EFFECT_ADD_TO_ZERO = 2, /* A sum of no terms, plus the source as its bias. */
    HALCONV_EFFECT_ZERO = 3         /* The same with no bias. */
} halconv_effect;

/* With the argument `fix_up_blocks` above 0, a kernel whose trait `fixes_up` is set computes only
 * the tiles that hold a NaN or an Inf. A GPU launches at most `fix_up_blocks` blocks. They search
 * for such tiles only if the survey, which is an array of this size, holds an Inf. */
#define HALCONV_SURVEY_SIZE 32

/* A weight gradient adds this many partial sums into each subtotal, and has at most as many
 * subtotals. It is part of what `ordered` promises. */
#define HALCONV_SUBTOTAL_SIZE 32

typedef struct halconv_range {
    int32_t min, max;
} halconv_range;

/* A kernel's traits, in five topics. Each row declares a field of its topic's struct, and carries
 * it through descriptors and tuning records. halconv/schedule.hpp says how a schedule sets them. */
// clang-format off

/* What the kernel computes, and what it leaves to others. */
#define HALCONV_PROMISE(TRAIT)                                                                     \
    TRAIT(int32_t, role)         /* A halconv_role. */                                             \
    TRAIT(int32_t, operation)    /* A halconv_operation. */                                        \
    TRAIT(int32_t, numerics)     /* A halconv_numerics. */                                         \
    TRAIT(int32_t, clamps)       /* Whether it applies the clamp. If not, another pass does. */    \
    TRAIT(int32_t, needs_fix_up) /* Whether a NaN or Inf may spread, until that is fixed up. */    \
    TRAIT(int32_t, fixes_up)     /* Whether it can do that for another kernel. */ \
    TRAIT(int32_t, sum_type)     /* A halconv_type. */ \
    TRAIT(int32_t, converts_to)  /* The halconv_type of the output of a helper, or of a weight gradient. */

/* The problems that it takes. */
#define HALCONV_ACCEPTANCE(TRAIT)                                                                  \
    TRAIT(halconv_range, filter_height) TRAIT(halconv_range, filter_width)                         \
    TRAIT(halconv_range, stride_y) TRAIT(halconv_range, stride_x)                                  \
    TRAIT(halconv_range, dilation_y) TRAIT(halconv_range, dilation_x)                              \
    TRAIT(halconv_range, group_inputs)                                                             \
    TRAIT(int32_t, accepts_padding)                                                                \
    TRAIT(int32_t, least_segments) /* For a kernel that adds a weight gradient's partial sums. */ \
    TRAIT(int32_t, type) /* A halconv_type. HALCONV_FLOAT16 stands for both types of 16 bits. */ \
    /* Whether its images are channels-last. If so, their other strides and all of the weight's */ \
    /* may have any values that keep vectors of `channel_lanes` elements whole. If not, all */     \
    /* tensors are contiguous NCHW. */                                                             \
    TRAIT(int32_t, channels_last) TRAIT(int32_t, channel_lanes)                                    \
    TRAIT(int32_t, most_group_outputs) /* 0 for any number. */ \
    /* Whether the weight must be dense, channels-last and aligned. */                             \
    TRAIT(int32_t, dense_weight)                                                                   \
    /* Whether it takes padding that repeats pixels too, if that is narrower than the image. */    \
    TRAIT(int32_t, draws_borders)                                                                  \
    /* Whether it reads the input and the weight through a halconv_tensor_map each. */             \
    TRAIT(int32_t, through_maps)

/* How it cuts the work up. */
#define HALCONV_STRUCTURE(TRAIT)                                                                   \
    TRAIT(int32_t, method)      /* A halconv_method. */                                            \
    TRAIT(int32_t, index_space) /* A halconv_index_space. */                                       \
    TRAIT(int32_t, tile_width) TRAIT(int32_t, tile_height) TRAIT(int32_t, tile_channels)           \
    TRAIT(int32_t, tiles_groups)                                                                   \
    TRAIT(int32_t, step_columns) TRAIT(int32_t, step_rows) TRAIT(int32_t, step_channels)           \
    TRAIT(int32_t, split_terms) TRAIT(int32_t, channel_multiple)                                   \
    TRAIT(int32_t, prefetches) TRAIT(int32_t, packs_operands) TRAIT(int32_t, stages_regions)       \
    TRAIT(int32_t, transform_size) TRAIT(int32_t, filter_part)                                     \
    TRAIT(int32_t, transforms_rows_only)                                                           \
    TRAIT(int32_t, fuses_transforms) TRAIT(int32_t, splits_transforms)                             \
    TRAIT(int32_t, vector_lanes) TRAIT(float, loads_per_fma) TRAIT(int32_t, store_spacing)         \
    TRAIT(int32_t, fetches_per_step) TRAIT(int32_t, indexed_fetches)                               \
    TRAIT(int32_t, tiles_per_block) /* 0 counts as 1. */                                           \
    TRAIT(int32_t, transformed_columns) /* Above 0, an FFT runs down this many columns at once. */

/* What it needs of a GPU. The compiler fills in what it finds in the code. */
#define HALCONV_RESOURCES(TRAIT)                                                                   \
    TRAIT(int32_t, threads) TRAIT(int32_t, blocks_per_sm) TRAIT(int32_t, shared_bytes)             \
    TRAIT(int32_t, registers) TRAIT(int32_t, spill_bytes) /* These are 0 until ptxas has run. */   \
    TRAIT(int32_t, window_registers)                                                               \
    TRAIT(int32_t, uses_tensor_cores) TRAIT(int32_t, uses_warpgroups)                              \
    /* Bit i is set if device function i waits for the previous launch itself. From sm_90, the */  \
    /* driver may then start it before that launch has ended. */                                   \
    TRAIT(int32_t, early_entries)

/* How long its parts take, for the cost model. A negative cost is one that is not stated. */
#define HALCONV_COSTS(TRAIT)                                                                       \
    TRAIT(float, cycles_per_fma) TRAIT(float, cycles_per_row) TRAIT(float, cycles_per_step)        \
    TRAIT(float, cycles_per_output) TRAIT(float, cycles_per_transform)                             \
    /* These multiply the model's times for moving memory and for a launch. 0 counts as 1. */      \
    TRAIT(float, memory_factor) TRAIT(float, launch_factor)

#define HALCONV_TOPICS(TOPIC)                                                                      \
    TOPIC(promise, HALCONV_PROMISE) TOPIC(acceptance, HALCONV_ACCEPTANCE)                          \
    TOPIC(structure, HALCONV_STRUCTURE) TOPIC(resources, HALCONV_RESOURCES)                        \
    TOPIC(costs, HALCONV_COSTS)

#define HALCONV_DECLARE_TRAIT(type, name) type name;
#define HALCONV_DECLARE_TOPIC(topic, TRAITS)                                                       \
    typedef struct halconv_##topic { TRAITS(HALCONV_DECLARE_TRAIT) } halconv_##topic;
HALCONV_TOPICS(HALCONV_DECLARE_TOPIC)

/* Each topic comes with its size, so that it can grow by itself. */
#define HALCONV_POINT_TO_TOPIC(topic, TRAITS) const halconv_##topic* topic; size_t topic##_size;
typedef struct halconv_topics { HALCONV_TOPICS(HALCONV_POINT_TO_TOPIC) } halconv_topics;
// clang-format on

typedef enum halconv_argument_kind {
    HALCONV_ARGUMENT_BUFFER = 0, /* A halide_buffer_t. */
    HALCONV_ARGUMENT_INT32 = 1,
    HALCONV_ARGUMENT_FLOAT = 2,
    HALCONV_ARGUMENT_DOUBLE = 3
} halconv_argument_kind;

/* One of a pipeline's arguments. The runtime finds its value by the name, which is the algorithm's
 * own. The buffer that the pipeline writes is always named "output". */
typedef struct halconv_argument {
    const char* name;
    int32_t kind; /* halconv_argument_kind */
} halconv_argument;

/* Device code. Architecture 90 is a cubin for sm_90; 0 is source text (PTX or OpenCL C). */
typedef struct halconv_code {
    int32_t architecture;
    const char* bytes;
} halconv_code;

/* The plan options under which a measured kernel was the fastest. */
typedef struct halconv_contest {
    int32_t numerics; /* halconv_numerics */
    double rtol;
} halconv_contest;

/* A time taken by this kernel. Among kernels measured on a problem, the plan takes the fastest.
 * `device` is a name, then optionally ", 8 threads" or ", 132 multiprocessors". */
typedef struct halconv_measurement {
    const char* problem;
    const char* device;
    double milliseconds;
    halconv_contest contest;
} halconv_measurement;

/* A user's function that the kernel applies to each sum. It is all zero if there is none. */
typedef struct halconv_epilogue {
    const char* name;
    int32_t reads_extra; /* If so, the pipeline has the buffer "extra", laid out as the output. */
    int32_t reads_coordinates;
    /* The function alone, on the host, for checks. It takes the addresses of the sum and the extra
     * element as doubles, of x, y, channel and image as int32s, and of a halide_buffer_t with no
     * axes, for the result as a double. */
    int (*evaluate)(void** arguments);
} halconv_epilogue;

typedef struct halconv_kernel {
    uint32_t version; /* HALCONV_KERNEL_VERSION */
    int32_t target;   /* halconv_target */
    const char* name;
    const char* schedule;
    const char* parameters; /* "name=value name=value" */

    /* The Halide pipeline. It takes the address of a pointer to its halconv_call, and then that of
     * each of the `arguments`. */
    int (*pipeline)(void** arguments);

    /* Each list ends with an element whose pointer is null. */
    const halconv_argument* arguments;
    const char* const* entries; /* The device functions that the pipeline launches. */
    const halconv_code* code;
    const char* const* former_names; /* Other names that select this kernel. */
    const halconv_measurement* measurements;

    halconv_topics traits;
    halconv_epilogue epilogue;
} halconv_kernel;

struct halide_buffer_t;
typedef int (*halconv_task)(void* call, int index, uint8_t* closure);

#define HALCONV_MAPPED_ROW_BYTES 128

/* Describes a tensor to an H100's bulk copy engine, which then gathers tiles from it. A tile has
 * `rows` of 128 bytes each, along the first axis. The engine swizzles them, fills in zeros beyond
 * the tensor's edges, and rounds float32 elements to TF32. */
typedef struct halconv_tensor_map {
    const struct halide_buffer_t* tensor;
    int32_t rows;
    int32_t extents[4];
    int32_t strides[3]; /* Of all axes but the first, in elements. */
    /* With a step of 0, the rows lie along the third axis. Otherwise they walk over a grid of
     * pixels, which these give along the second and the third axis, and on along the fourth. */
    int32_t first[2], count[2], step[2];
} halconv_tensor_map;

/* What an argument of a launch points to. */
typedef enum halconv_parameter_kind {
    HALCONV_PARAMETER_NUMBER = 0,
    HALCONV_PARAMETER_BUFFER = 1,    /* A halide_buffer_t. */
    HALCONV_PARAMETER_TENSOR_MAP = 2 /* The address of a halconv_tensor_map. */
} halconv_parameter_kind;

/* One run of a pipeline. A kernel calls these instead of Halide's runtime, which is why a program
 * with Halide pipelines of its own shares no symbol or hook with halconv. Each int is 0 on success.
 */
typedef struct halconv_call halconv_call;
struct halconv_call {
    /* Says whether the next root stage is wanted; if not, its launches do nothing. A stage or
     * buffer is `of_weights` if it depends on no other tensor. A dry run wants no stage at all. */
    int (*begin_stage)(halconv_call*, int of_weights);
    /* `shape` is the grid's x, y and z, the block's x, y and z, and the shared bytes. `sizes` ends
     * with 0. Each argument has a halconv_parameter_kind in `kinds`. */
    int (*launch)(halconv_call*, int entry, const int32_t* shape, const size_t* sizes,
                  void** arguments, const int8_t* kinds);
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

/// All of a kernel's traits together.
struct halconv_traits : halconv_promise,
                        halconv_acceptance,
                        halconv_structure,
                        halconv_resources,
                        halconv_costs {
    constexpr halconv_topics topics() const {
#define HALCONV_OWN_TOPIC(topic, TRAITS) this, sizeof(halconv_##topic),
        return {HALCONV_TOPICS(HALCONV_OWN_TOPIC)};
    }
};

namespace halconv {

/// Traits that the kernel's release did not have yet are zero.
inline halconv_traits traits_of(const halconv_kernel& kernel) {
    halconv_traits traits{};
    const auto read = [](auto& own, const void* stored, size_t size) {
        memcpy(&own, stored, size < sizeof own ? size : sizeof own);
    };
#define HALCONV_READ_TOPIC(topic, TRAITS) \
    read(static_cast<halconv_##topic&>(traits), kernel.traits.topic, kernel.traits.topic##_size);
    HALCONV_TOPICS(HALCONV_READ_TOPIC)
    return traits;
}

/// Calls `visit(name, field)` for each number in a halconv_traits, which may be const.
template <typename Traits, typename Visitor>
void for_each_trait(Traits& traits, Visitor visit) {
    const auto numbers = [&](auto& field, const char* name, const char* min, const char* max) {
        if constexpr (sizeof field == sizeof(halconv_range)) {
            visit(min, field.min), visit(max, field.max);
        } else {
            visit(name, field);
        }
    };
#define HALCONV_VISIT_TRAIT(type, name) numbers(traits.name, #name, #name ".min", #name ".max");
#define HALCONV_VISIT_TOPIC(topic, TRAITS) TRAITS(HALCONV_VISIT_TRAIT)
    HALCONV_TOPICS(HALCONV_VISIT_TOPIC)
}

inline bool starts_early(const halconv_resources& resources, size_t entry) {
    return entry < 31 && (resources.early_entries >> entry & 1) != 0;
}

}  // namespace halconv
#endif

#endif
