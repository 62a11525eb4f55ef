# Runs an executable as a few processes that each take a share of its tests. A process per test would
# compile a kernel for PoCL several times.
function(halconv_add_tests executable)
    add_executable(${executable} ${ARGN})
    target_link_libraries(${executable} PRIVATE halconv_harness GTest::gtest_main)
    target_include_directories(${executable} PRIVATE ${PROJECT_SOURCE_DIR}/tests/common)
    target_compile_definitions(${executable} PRIVATE HALCONV_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
    target_compile_options(${executable} PRIVATE -O0)
    set_target_properties(${executable} PROPERTIES UNITY_BUILD ON)  # Headers take most of the time.
    foreach(shard RANGE 4)
        add_test(NAME ${executable}_${shard} COMMAND ${executable})
        set_tests_properties(${executable}_${shard} PROPERTIES
            ENVIRONMENT "GTEST_TOTAL_SHARDS=5;GTEST_SHARD_INDEX=${shard}")
    endforeach()
endfunction()

function(halconv_let_run_command executable)
    add_dependencies(${executable} halconv_tool)
    target_compile_definitions(${executable} PRIVATE
        HALCONV_COMMAND="$<TARGET_FILE:halconv_tool>"
        HALCONV_CMAKE="${CMAKE_COMMAND}"
        HALCONV_HALIDE_PREFIX="${Halide_DIR}/.."
        HALCONV_PYTHON="${Python_EXECUTABLE}"
        HALCONV_BINARY_DIRECTORY="${PROJECT_BINARY_DIR}")
endfunction()

halconv_add_tests(halconv_tests common/testbeds.cpp kernels/hard_data.cpp kernels/kernel_test.cpp
    runtime/gradient_test.cpp runtime/guard_test.cpp runtime/api_test.cpp
    runtime/caller_test.cpp runtime/choice_test.cpp runtime/layout_test.cpp runtime/problem_test.cpp
    runtime/cpu_quota_test.cpp runtime/size_test.cpp runtime/views_test.cpp runtime/border_test.cpp
    runtime/polyphase_test.cpp runtime/all_options_test.cpp runtime/steps_test.cpp
    runtime/types_test.cpp runtime/channels_last_test.cpp runtime/separable_test.cpp
    runtime/mask_test.cpp runtime/tensor_maps_test.cpp)
if(TARGET rapidcheck)
    target_sources(halconv_tests PRIVATE kernels/properties.cpp)
    target_link_libraries(halconv_tests PRIVATE rapidcheck)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_HAS_RAPIDCHECK)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_EMULATED)
endif()
if(HALCONV_CUDA)
    target_link_libraries(halconv_tests PRIVATE halconv_opencl_twins)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_HAS_CUDA)

    halconv_add_tests(halconv_driver_tests runtime/driver_test.cpp runtime/mock_driver.cpp)
    target_link_options(halconv_driver_tests PRIVATE LINKER:--wrap=dlopen,--wrap=dlsym)
endif()

if(NOT HALCONV_KERNELS_FROM AND NOT CMAKE_CROSSCOMPILING)
    set(epilogue ${PROJECT_SOURCE_DIR}/examples/epilogues/residual_relu.cpp)
    halconv_add_kernel(halconv_fused_kernels SCHEDULE cpu/pixel_vectors EPILOGUE ${epilogue})
    if(HALCONV_CUDA)
        halconv_add_kernel(halconv_fused_kernels SCHEDULE cuda/naive EPILOGUE ${epilogue})
    endif()
    target_sources(halconv_tests PRIVATE runtime/epilogue_test.cpp)
    target_link_libraries(halconv_tests PRIVATE halconv_fused_kernels)
endif()

if(HALCONV_TOOLS)
    add_subdirectory(fuzz)
    halconv_add_tests(halconv_command_tests tools/choosing_test.cpp tools/command_test.cpp
        tools/model_test.cpp tools/records_test.cpp release/stored_test.cpp ../tools/command/npy.cpp)
    if(HALCONV_CUDA AND NOT HALCONV_KERNELS_FROM)  # These compile schedules.
        target_sources(halconv_command_tests PRIVATE tools/export_test.cpp tools/try_test.cpp
            tools/tune_test.cpp)
    endif()
    target_include_directories(halconv_command_tests PRIVATE ../tools/command)
    halconv_let_run_command(halconv_command_tests)
endif()

if(NOT HALCONV_KERNELS_FROM AND NOT CMAKE_CROSSCOMPILING)  # These need Halide.
    file(GLOB sources CONFIGURE_DEPENDS compiler/*.cpp)
    add_executable(halconv_compiler_tests ${sources})
    target_include_directories(halconv_compiler_tests PRIVATE ../compiler)
    target_link_libraries(halconv_compiler_tests PRIVATE halconv_schedule Halide::Halide GTest::gtest_main)
    target_compile_options(halconv_compiler_tests PRIVATE -O0)
    set_target_properties(halconv_compiler_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
    add_test(NAME halconv_compiler_tests COMMAND halconv_compiler_tests)

    if(HALCONV_CUDA AND HALCONV_TOOLS)
        add_subdirectory(release)
    endif()
endif()
