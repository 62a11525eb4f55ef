# What the command and the tests share: devices with memory, the reference, checking and timing.
add_library(halconv_harness STATIC
    harness/cuda_testbed.cpp
    harness/pocl_testbed.cpp
    harness/printing.cpp
    harness/reference.cpp
    harness/sweep.cpp
    harness/testbed.cpp
    harness/workload.cpp)
target_include_directories(halconv_harness PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/harness>)
target_link_libraries(halconv_harness PUBLIC halconv_halconv halconv_support
    $<BUILD_LOCAL_INTERFACE:halconv_internal> $<BUILD_LOCAL_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(harness/reference.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")

if(NOT HALCONV_TOOLS)
    return()
endif()

# The whole command, main included, so that another project can link it with its own kernels.
add_library(halconv_command STATIC
    command/bench.cpp
    command/kernels.cpp
    command/main.cpp
    command/npy.cpp
    command/run.cpp
    command/suites.cpp)
target_include_directories(halconv_command PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/command>)
target_link_libraries(halconv_command PUBLIC halconv_harness PRIVATE $<BUILD_LOCAL_INTERFACE:CLI11::CLI11>)
target_compile_options(halconv_command PRIVATE -O1)

add_executable(halconv_tool ../cmake/empty.cpp)
target_link_libraries(halconv_tool PRIVATE halconv_command)
set_target_properties(halconv_tool PROPERTIES OUTPUT_NAME halconv)
