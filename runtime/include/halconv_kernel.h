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

#define HALCONV_KERNEL_VERSION 1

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
    HALCONV_SPACE_FLAT_BATCH = 2
} halconv_index_space;

typedef struct halconv_range {
    int32_t min, max;
} halconv_range;

/* What a schedule says about one kernel. halconv/schedule.hpp explains each field. */
typedef struct halconv_traits {
    int32_t numerics;    /* halconv_numerics */
    int32_t index_space; /* halconv_index_space */
    halconv_range filter_height, filter_width;
    halconv_range stride_y, stride_x;
    halconv_range dilation_y, dilation_x;
    halconv_range group_inputs;
    int32_t accepts_padding;
    int32_t tile_width, tile_height, tile_channels;
    int32_t step_columns, step_rows, step_channels;
    int32_t split_terms, prefetches;
    int32_t threads, blocks_per_sm, shared_bytes;
    int32_t registers, spill_bytes; /* From ptxas; 0 where it has not run. */
    float cycles_per_fma, cycles_per_row, cycles_per_step, cycles_per_output;
    int32_t transform_size, filter_part, fuses_transforms;
    float cycles_per_transform;
    int32_t tiles_groups;
} halconv_traits;

/* Device code. Architecture 90 is a cubin for sm_90; 0 is source text (PTX or OpenCL C). */
typedef struct halconv_code {
    int32_t architecture;
    const char* bytes;
} halconv_code;

/* A time taken by this kernel. Among kernels measured on a problem, the plan takes the fastest. */
typedef struct halconv_measurement {
    const char* problem;
    const char* device;
    double milliseconds;
} halconv_measurement;

typedef struct halconv_kernel {
    uint32_t version; /* HALCONV_KERNEL_VERSION */
    int32_t target;   /* halconv_target */
    const char* name;
    const char* schedule;
    const char* parameters; /* "name=value name=value" */

    /* The Halide pipeline. Its arguments are the address of a pointer to a halconv_call; the input,
     * weight and bias buffers; the addresses of int32 filter_height, filter_width, stride_y,
     * stride_x, dilation_y, dilation_x, pad_top, pad_left, output_height, output_width and
     * has_bias, and of a float zero; and the output buffer. */
    int (*pipeline)(void** arguments);

    /* Each list ends with an element whose pointer is null. */
    const char* const* entries; /* The device functions that the pipeline launches. */
    const halconv_code* code;
    const halconv_measurement* measurements;

    size_t traits_size;
    const halconv_traits* traits;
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
};

/* Offers a kernel to every later plan. It must stay loaded. Libraries made by halconv_add_kernel
 * call this when the program starts. */
HALCONV_API halconv_status halconv_register_kernel(const halconv_kernel* kernel);

#ifdef __cplusplus
}
#endif

#endif
