# Each library is complete: libhalconv_cpu.a has the runtime and the CPU kernels, and
# libhalconv_cuda.a has those and the CUDA kernels too. A program links one of them.

if(HALCONV_CATALOG MATCHES "^(full|minimal)$")
    set(catalog ${PROJECT_SOURCE_DIR}/schedules/catalog.json)
else()
    cmake_path(ABSOLUTE_PATH HALCONV_CATALOG BASE_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE catalog)
endif()
string(COMPARE EQUAL "${HALCONV_CATALOG}" minimal only_minimal)

add_library(halconv_internal INTERFACE)
target_include_directories(halconv_internal INTERFACE include src)
# Only HalideRuntime.h, for the layout of halide_buffer_t.
target_include_directories(halconv_internal SYSTEM INTERFACE ${HALCONV_HALIDE_INCLUDE_DIR})
# Under another namespace, nlohmann/json shares no symbol with a program's own copy.
target_include_directories(halconv_internal SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/json)
target_compile_definitions(halconv_internal INTERFACE nlohmann=halconv_json)

# Compiles one backend's kernels (cpu, cuda or opencl) from a catalog, with the list
# halconv_<backend>_<kind>.
function(halconv_add_catalog target backend kind catalog only_minimal)
    halconv_read_catalog(${catalog} ${backend} ${only_minimal} names sources)
    halconv_write_kernel_list(${backend} halconv_${backend}_${kind} "${names}" list_source)
    target_sources(${target} PRIVATE ${sources} ${list_source})
endfunction()

set(helpers ${PROJECT_SOURCE_DIR}/schedules/builtin/catalog.json)  # Whatever the catalog.
function(halconv_builtin_kernels target backend)
    halconv_add_catalog(${target} ${backend} kernels ${catalog} ${only_minimal})
    halconv_add_catalog(${target} ${backend} helpers ${helpers} ${only_minimal})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp src/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(cuda_device|no_cuda).cpp$")  # A library takes one of these.
add_library(halconv_core OBJECT ${sources})
target_link_libraries(halconv_core PRIVATE halconv_internal)
target_include_directories(halconv_core PRIVATE ${PROJECT_SOURCE_DIR})  # For schedules/costs.inc.
# Headers take most of the compiler's time, so it reads several files as one.
set_target_properties(halconv_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 13)
target_compile_definitions(halconv_core PRIVATE HALCONV_VERSION="${PROJECT_VERSION}")

function(halconv_runtime_library name)
    add_library(halconv_${name} STATIC $<TARGET_OBJECTS:halconv_core> ${ARGN})
    add_library(halconv::${name} ALIAS halconv_${name})
    target_include_directories(halconv_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    # A C program is linked by the C compiler, which leaves the C++ library out.
    set(cxx_library "$<$<NOT:$<LINK_LANGUAGE:CXX,CUDA>>:stdc++;m>")
    target_link_libraries(halconv_${name}
        PRIVATE $<BUILD_LOCAL_INTERFACE:halconv_internal> "${cxx_library}" pthread ${CMAKE_DL_LIBS})
endfunction()

halconv_runtime_library(cpu src/devices/no_cuda.cpp)
halconv_builtin_kernels(halconv_cpu cpu)

add_library(halconv_halconv INTERFACE)
add_library(halconv::halconv ALIAS halconv_halconv)
if(HALCONV_CUDA)
    get_target_property(cpu_kernels halconv_cpu SOURCES)
    list(FILTER cpu_kernels INCLUDE REGEX "/kernels/(cpu/[^/]+|halconv_cpu_[a-z]+.cpp)$")
    halconv_runtime_library(cuda src/devices/cuda_device.cpp ${cpu_kernels})
    halconv_builtin_kernels(halconv_cuda cuda)
    target_link_options(halconv_cuda INTERFACE LINKER:--undefined=halconv_has_cuda)
    add_dependencies(halconv_cuda halconv_cpu)  # They share generated files.
    target_link_libraries(halconv_halconv INTERFACE halconv_cuda)
else()
    target_link_libraries(halconv_halconv INTERFACE halconv_cpu)
endif()

if(HALCONV_CUDA AND HALCONV_TESTS)
    # The CUDA schedules once more, for the tests to run on PoCL.
    add_library(halconv_opencl_twins STATIC)
    target_link_libraries(halconv_opencl_twins PRIVATE halconv_internal)
    halconv_add_catalog(halconv_opencl_twins opencl kernels ${catalog} ${only_minimal})
endif()

if(HALCONV_TOOLS OR HALCONV_TESTS)
    # What a plan needs on PoCL besides the kernel that is being checked. PoCL would take a minute
    # to compile each of the kernels of lists that are not minimal, so those run on a GPU only.
    add_library(halconv_opencl_helpers STATIC)
    target_link_libraries(halconv_opencl_helpers PRIVATE $<BUILD_LOCAL_INTERFACE:halconv_internal>)
    halconv_add_catalog(halconv_opencl_helpers opencl helpers ${helpers} ON)
endif()
