# Runs an executable as two processes that each take half of its tests. A process per test would
# compile a kernel for PoCL several times.
function(halconv_add_tests executable)
    add_executable(${executable} ${ARGN})
    target_link_libraries(${executable} PRIVATE halconv_harness GTest::gtest_main)
    target_compile_options(${executable} PRIVATE -O0)
    foreach(shard 0 1)
        add_test(NAME ${executable}_${shard} COMMAND ${executable})
        set_tests_properties(${executable}_${shard} PROPERTIES
            ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
    endforeach()
endfunction()

halconv_add_tests(halconv_tests api_test.cpp caller_test.cpp choice_test.cpp kernel_test.cpp layout_test.cpp
    problem_test.cpp size_test.cpp testbeds.cpp)
if(TARGET rapidcheck)
    target_sources(halconv_tests PRIVATE properties.cpp)
    target_link_libraries(halconv_tests PRIVATE rapidcheck)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_HAS_RAPIDCHECK)
endif()
target_compile_definitions(halconv_tests PRIVATE HALCONV_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_EMULATED)
endif()
if(HALCONV_CUDA)
    target_link_libraries(halconv_tests PRIVATE halconv_opencl_twins)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_HAS_CUDA)

    halconv_add_tests(halconv_driver_tests driver_test.cpp mock_driver.cpp)
    target_link_options(halconv_driver_tests PRIVATE LINKER:--wrap=dlopen,--wrap=dlsym)
endif()

if(HALCONV_TOOLS)
    add_subdirectory(fuzz)
    halconv_add_tests(halconv_command_tests command_test.cpp records_test.cpp ../tools/command/npy.cpp)
    if(HALCONV_CUDA AND NOT HALCONV_KERNELS_FROM)  # These compile schedules.
        target_sources(halconv_command_tests PRIVATE try_test.cpp tune_test.cpp)
    endif()
    add_dependencies(halconv_command_tests halconv_tool)
    target_include_directories(halconv_command_tests PRIVATE ../tools/command)
    target_compile_definitions(halconv_command_tests PRIVATE
        HALCONV_COMMAND="$<TARGET_FILE:halconv_tool>"
        HALCONV_CMAKE="${CMAKE_COMMAND}"
        HALCONV_HALIDE_PREFIX="${Halide_DIR}/.."
        HALCONV_PYTHON="${Python_EXECUTABLE}"
        HALCONV_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}"
        HALCONV_BINARY_DIRECTORY="${PROJECT_BINARY_DIR}")
endif()
