/* halconv: 2-D convolution. Describe a problem, make a plan once, run it often.
 *
 * No function aborts or exits, and none prints unless HALCONV_VERBOSE is set. One that fails
 * returns a status and leaves a message for halconv_last_error(). Later releases add fields to the
 * structs, so start from halconv_default_problem() and halconv_default_options(), and compile with
 * the header of the library that you link. */
#ifndef HALCONV_H
#define HALCONV_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HALCONV_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum halconv_status {
    HALCONV_OK = 0,
    HALCONV_INVALID_ARGUMENT = 1, /* The problem, an option or a pointer makes no sense. */
    HALCONV_UNSUPPORTED = 2,      /* Valid, but beyond a limit or refused by the named kernel. */
    HALCONV_DEVICE_ERROR = 3,     /* The device is missing, or its driver reported a failure. */
    HALCONV_OUT_OF_MEMORY = 4,
    HALCONV_INTERNAL_ERROR = 5,
    HALCONV_INTERRUPTED = 6 /* The caller's `should_stop` asked for it. */
} halconv_status;

typedef enum halconv_device { HALCONV_CPU = 0, HALCONV_CUDA = 1 } halconv_device;

/* What a plan computes. A gradient's problem has the sizes of the forward convolution, y = x * w +
 * b. The operation decides what halconv_run's tensors are, and the layouts follow those names:
 *
 *                              input   weight   bias                    output
 *     HALCONV_FORWARD          x       w        one per channel of y    y
 *     HALCONV_INPUT_GRADIENT   dy      w        one per channel of dx   dx
 *     HALCONV_WEIGHT_GRADIENT  x       dy       none                    dw
 *
 * The input gradient is also the transposed convolution, which is why it may have a bias. */
typedef enum halconv_operation {
    HALCONV_FORWARD = 0,
    HALCONV_INPUT_GRADIENT = 1,
    HALCONV_WEIGHT_GRADIENT = 2
} halconv_operation;

/* The type of all four tensors. float16 and bfloat16 are summed in float32 and rounded once. */
typedef enum halconv_type {
    HALCONV_FLOAT32 = 0,
    HALCONV_FLOAT16 = 1,
    HALCONV_BFLOAT16 = 2,
    HALCONV_FLOAT64 = 3
} halconv_type;

typedef enum halconv_numerics {
    /* One fmaf chain over input channel, filter row and filter column, then the bias. Each gradient
     * has a fixed order too. The same bits from every kernel and device. */
    HALCONV_ORDERED = 0,
    /* Any order, or an FFT, whose error follows the largest values nearby rather than each output.
     * The same bits on every run of one kernel. */
    HALCONV_FAST = 1,
    /* As HALCONV_FAST, but a GPU may round the operands to 10 bits, as cuDNN does by default. The
     * relative error is then near 3e-4. For other types than float32, it means HALCONV_FAST. */
    HALCONV_TF32 = 2
} halconv_numerics;

/* What the padding holds, shown beside the row a b c. It may be wider than the image. */
typedef enum halconv_padding_mode {
    HALCONV_PAD_ZEROS = 0,     /* 0 0 | a b c | 0 0 */
    HALCONV_PAD_REFLECT = 1,   /* c b | a b c | b a */
    HALCONV_PAD_REPLICATE = 2, /* a a | a b c | c c */
    HALCONV_PAD_CIRCULAR = 3,  /* b c | a b c | a b */
    HALCONV_PAD_SYMMETRIC = 4  /* b a | a b c | c b */
} halconv_padding_mode;

/* Whether a mask picks the outputs to compute, and what becomes of the others. */
typedef enum halconv_masking {
    HALCONV_NO_MASK = 0,
    HALCONV_MASK_KEEPS = 1, /* The other outputs are not written. */
    HALCONV_MASK_ZEROES = 2 /* They are set to 0. */
} halconv_masking;

/* Where a tensor's elements lie. All zero means dense, at any address that holds an element. */
typedef struct halconv_layout {
    int32_t strided;    /* Nonzero if `strides` is to be read. */
    int32_t alignment;  /* Bytes that the pointer is a multiple of: a power of two, or 0. */
    int64_t strides[4]; /* In elements: NCHW or OIHW order; a bias uses the first. */
} halconv_layout;

/* Cross-correlation as torch.nn.functional.conv2d defines it. The weight's shape is
 * (out_channels, in_channels / groups, filter_height, filter_width). */
typedef struct halconv_problem {
    size_t struct_size;
    int64_t batch, in_channels, height, width;
    int64_t out_channels, filter_height, filter_width;
    int64_t stride_y, stride_x;
    int64_t dilation_y, dilation_x;
    int64_t pad_top, pad_bottom, pad_left, pad_right;
    int64_t groups;
    /* Nonzero to pad for ceil(size / stride) outputs, any odd pixel at the bottom or right. The
     * four pad_ fields must then be 0. */
    int32_t same_padding;
    int32_t has_bias;
    halconv_layout input, weight, bias, output;
    int32_t operation; /* halconv_operation */
    /* Nonzero to hold each output between the bounds, after the bias. A NaN stays a NaN. ReLU is 0
     * and INFINITY. Not for a weight gradient. */
    int32_t has_clamp;
    double clamp_low, clamp_high; /* They are rounded to float32, unless the type is float64. */
    /* halconv_padding_mode. With any but zeros, an input gradient has no bias and no clamp. */
    int32_t padding_mode;
    int32_t type; /* halconv_type */
    /* Nonzero if the input, weight and output, where they are not `strided`, have their channels
     * innermost: NHWC and OHWI. */
    int32_t channels_last;
    /* Nonzero to keep direct sums in float64 and round them once. A filter of more than 16,384 taps
     * a channel gets that without asking. Not for a weight gradient. Under HALCONV_FAST, a GPU may
     * instead add the terms of a separable filter in short float32 runs. */
    int32_t long_sums;
    /* Nonzero if each filter is the product of a row of taps and a column of taps, as a Gaussian
     * is. The weight's shape is then (out_channels, 1, 1, filter_width + filter_height), with the
     * row's taps first. It is for the forward convolution, with one input channel in each group. */
    int32_t separable;
    /* halconv_masking. A mask has the output's shape, and a byte for each output that is nonzero
     * if that output is wanted. Strides of 0 broadcast it. halconv_run_with_extra takes its
     * address. It is for a forward convolution that is not separable and has no epilogue. */
    int32_t masking;
    halconv_layout mask;
} halconv_problem;

typedef struct halconv_options {
    size_t struct_size;
    int32_t device; /* halconv_device */
    /* Which CUDA device; -1 for that of the thread's current context, or else the first. The plan
     * uses the current context if it is on that device, and the primary context otherwise. */
    int32_t device_index;
    int32_t numerics;   /* halconv_numerics */
    int32_t threads;    /* CPU threads; 0 for as many as the process's affinity and quota allow. */
    const char* kernel; /* A kernel to force, by name; NULL lets the plan choose. */
    /* The most workspace to ask for, in bytes; a larger problem goes in slices. 0 means 1 GiB,
     * beside any copy of the weight that cannot be avoided. */
    size_t workspace_limit;

    /* The next three are for CPU plans. `context` is passed to both functions, which may be NULL.
     *
     * `parallel_for` lends the caller's threads, so that halconv starts none to compete with them.
     * It must call work(job, i) for each i from 0 to count - 1, on any threads and in any order,
     * and return when all have. `count` is at most `threads`. */
    void (*parallel_for)(void* context, int count, void (*work)(void* job, int i), void* job);
    /* Asked on the calling thread before each task, so it should be quick. If it gives nonzero, the
     * call ends with HALCONV_INTERRUPTED, and its output is partly written. */
    int (*should_stop)(void* context);
    void* context;

    /* With HALCONV_FAST, a stronger promise: each output is within this of the exact answer,
     * relative to itself, or else has the bits of HALCONV_ORDERED. It is below 1, and 0 is off. */
    double rtol;

    /* Nonzero to time the most promising kernels and take the fastest, unless `kernel` is set. That
     * takes memory for a copy of the tensors, and waits for the device. The winner is remembered in
     * a file that all processes share: $HALCONV_CACHE, or else halconv/choices.tsv in
     * $XDG_CACHE_HOME or ~/.cache. Unless the numerics are HALCONV_ORDERED, the bits may then
     * depend on who won. */
    int32_t benchmark;

    /* The name of an epilogue to apply to each sum, between the bias and the clamp; or NULL. The
     * plan then chooses among the kernels that you have compiled with that epilogue. */
    const char* epilogue;
} halconv_options;

/* No sizes yet; stride, dilation and groups of 1; no padding, no bias; dense tensors. */
static inline halconv_problem halconv_default_problem(void) {
    halconv_problem problem;
    memset(&problem, 0, sizeof problem);
    problem.struct_size = sizeof problem;
    problem.stride_y = problem.stride_x = 1;
    problem.dilation_y = problem.dilation_x = 1;
    problem.groups = 1;
    return problem;
}

/* The CPU, with ordered numerics. */
static inline halconv_options halconv_default_options(void) {
    halconv_options options;
    memset(&options, 0, sizeof options);
    options.struct_size = sizeof options;
    options.device_index = -1;
    return options;
}

/* Fills in a default problem from text such as "n=1,c=3,h=224,w=224,o=64,k=7,stride=2". */
HALCONV_API halconv_status halconv_problem_parse(const char* text, halconv_problem* problem);

/* Checks the problem and gives the shape of halconv_run's output, in NCHW or OIHW order. */
HALCONV_API halconv_status halconv_output_shape(const halconv_problem* problem, int64_t shape[4]);

/* A plan solves one problem on one device. It is immutable: any number of threads may run it at
 * once, each with a workspace of its own. */
typedef struct halconv_plan halconv_plan;

/* `options` may be NULL for the defaults. Loads the kernel, so call it outside graph capture. */
HALCONV_API halconv_status halconv_plan_create(const halconv_problem* problem,
                                               const halconv_options* options, halconv_plan** plan);

/* Accepts NULL. Work that the plan has queued, and graphs that captured it, stay valid. */
HALCONV_API void halconv_plan_destroy(halconv_plan* plan);

/* Bytes of scratch memory that a run needs on the plan's device, at any address. Often 0. */
HALCONV_API size_t halconv_plan_workspace_size(const halconv_plan* plan);

/* The chosen kernel's name, and why it was chosen. Both live as long as the plan. */
HALCONV_API const char* halconv_plan_kernel(const halconv_plan* plan);
HALCONV_API const char* halconv_plan_reason(const halconv_plan* plan);
/* How that kernel factors the sum: "direct", "split", "fft" or "separable". */
HALCONV_API const char* halconv_plan_method(const halconv_plan* plan);
/* The cost model's estimate of a run, with all of its copies. It is good enough to compare two ways
 * of stating a problem, such as two layouts, and is no measurement. */
HALCONV_API double halconv_plan_estimated_milliseconds(const halconv_plan* plan);

/* Each pointer is to a tensor's first element, on the plan's device; `bias` is NULL unless the
 * problem has one. On CUDA this queues work on `stream` (a cudaStream_t or CUstream) and returns:
 * it does not allocate, copy to the host or synchronise. On the CPU it returns when the output is
 * written, and ignores `stream`. Arguments are checked before anything is written. */
HALCONV_API halconv_status halconv_run(const halconv_plan* plan, const void* input,
                                       const void* weight, const void* bias, void* output,
                                       void* workspace, size_t workspace_size, void* stream);

/* Prepared weights save a caller who reuses a filter the work that depends on it alone, such as its
 * Fourier transform. halconv_prepare_weight fills `prepared`, which is halconv_plan_prepared_size
 * bytes on the plan's device, at any address. It then stands for the weight, which is not read
 * again. It is valid for this plan and at that address only, and any number of runs may share it.
 * A weight gradient has no weight to prepare.
 */
HALCONV_API size_t halconv_plan_prepared_size(const halconv_plan* plan);
HALCONV_API halconv_status halconv_prepare_weight(const halconv_plan* plan, const void* weight,
                                                  void* prepared, size_t prepared_size,
                                                  void* stream);

/* halconv_run_prepared gives the bits of halconv_run, and needs no more workspace than that. */
HALCONV_API size_t halconv_plan_prepared_workspace_size(const halconv_plan* plan);
HALCONV_API halconv_status halconv_run_prepared(const halconv_plan* plan, const void* input,
                                                const void* prepared, size_t prepared_size,
                                                const void* bias, void* output, void* workspace,
                                                size_t workspace_size, void* stream);

/* As halconv_run and halconv_run_prepared, with one more tensor, which must not overlap the output.
 * If the problem has a mask, `extra` is that mask. If the plan's epilogue reads an extra tensor,
 * `extra` has the output's shape, type and strides. For any other plan, it is NULL. */
HALCONV_API halconv_status halconv_run_with_extra(const halconv_plan* plan, const void* input,
                                                  const void* weight, const void* bias,
                                                  const void* extra, void* output, void* workspace,
                                                  size_t workspace_size, void* stream);
HALCONV_API halconv_status halconv_run_prepared_with_extra(const halconv_plan* plan,
                                                           const void* input, const void* prepared,
                                                           size_t prepared_size, const void* bias,
                                                           const void* extra, void* output,
                                                           void* workspace, size_t workspace_size,
                                                           void* stream);

/* Offers the winners of a directory from `halconv tune` to every later plan: all, or on failure
 * none. They are native code, so the directory must be one that you trust. Unless `names` is NULL,
 * it gets their names and then a NULL, which are valid until this thread's next such call. */
HALCONV_API halconv_status halconv_load_kernels(const char* directory, const char* const** names);

/* The message of this thread's latest failure. Valid until its next one. */
HALCONV_API const char* halconv_last_error(void);

/* "major.minor.patch" */
HALCONV_API const char* halconv_version(void);

#ifdef __cplusplus
}
#endif

#endif
