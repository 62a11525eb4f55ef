# Everything that a generator executable needs besides its schedule file.
add_library(halconv_schedule STATIC
    ../generators/conv2d.cpp
    ../generators/conv2d_fft.cpp
    ../generators/fft.cpp
    ../generators/operands.cpp
    fft_passes.cpp
    gpu_tiles.cpp
    matrix_product.cpp
    schedule.cpp
    transform_block.cpp
    transform_task.cpp
    compiler/close_barrier_branches.cpp
    compiler/compile.cpp
    compiler/confine_to_rounds.cpp
    compiler/descriptor.cpp
    compiler/find_weight_stages.cpp
    compiler/fuse_multiply_adds.cpp
    compiler/generator_main.cpp
    compiler/hoist_predicates.cpp
    compiler/invert_divisors.cpp
    compiler/predicate_loads.cpp
    compiler/prefetch_tiles.cpp
    compiler/prepare_launches.cpp
    compiler/privatize_registers.cpp
    compiler/ptx.cpp
    compiler/replace_runtime.cpp
    compiler/settings.cpp)
add_library(halconv::schedule ALIAS halconv_schedule)
target_include_directories(halconv_schedule
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/generators> $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
    PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_SOURCE_DIR}/runtime/src)
target_compile_features(halconv_schedule PUBLIC cxx_std_20)
target_link_libraries(halconv_schedule PRIVATE halconv_support $<BUILD_INTERFACE:Halide::Halide>)
if(CMAKE_CROSSCOMPILING)
    set_target_properties(halconv_schedule PROPERTIES EXCLUDE_FROM_ALL ON)  # See HalconvCross.cmake.
endif()
# The time goes into libHalide, so optimising this code would only slow the build.
target_compile_options(halconv_schedule PRIVATE -O0)
target_precompile_headers(halconv_schedule PRIVATE <Halide.h>)
