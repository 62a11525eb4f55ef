/* The functions that a compiled pipeline calls, each forwarding to its halconv_call. Every kernel's
 * descriptor includes this file, so that a kernel links and loads without the runtime. */
#ifndef HALCONV_HOOKS_H
#define HALCONV_HOOKS_H

#include "halconv_kernel.h"

#define HALCONV_HOOK extern "C" __attribute__((weak, visibility("hidden")))

HALCONV_HOOK int halconv_hook_begin_stage(halconv_call* call, int of_weights) {
    return call->begin_stage(call, of_weights);
}

HALCONV_HOOK int halconv_hook_describe_stage(halconv_call* call, const char* name,
                                             const char* funcs, double bytes) {
    return call->describe_stage(call, name, funcs, bytes);
}

HALCONV_HOOK int halconv_hook_launch(halconv_call* call, int entry, const int32_t* shape,
                                     const size_t* sizes, void** arguments, const int8_t* kinds) {
    return call->launch(call, entry, shape, sizes, arguments, kinds);
}

HALCONV_HOOK int halconv_hook_parallel_for(halconv_call* call, halconv_task task, int min,
                                           int extent, uint8_t* closure) {
    return call->parallel_for(call, task, min, extent, closure);
}

HALCONV_HOOK int halconv_hook_place_buffer(halconv_call* call, halide_buffer_t* buffer,
                                           int of_weights) {
    return call->place_buffer(call, buffer, of_weights);
}

HALCONV_HOOK void* halconv_hook_place_array(halconv_call* call, uint64_t bytes, int of_weights) {
    return call->place_array(call, bytes, of_weights);
}

HALCONV_HOOK void* halconv_hook_allocate(halconv_call* call, uint64_t bytes) {
    return call->allocate(call, bytes);
}

HALCONV_HOOK int halconv_hook_release(halconv_call* call, void* memory) {
    return call->release(call, memory);
}

HALCONV_HOOK int halconv_hook_fail(halconv_call* call, const char* message) {
    return call->fail(call, message);
}

#endif
