# A project with schedules of its own. It finds an installed halconv, or with
# -DHALCONV_GIT=<url> fetches and builds one.
cmake_minimum_required(VERSION 3.28)
project(own_schedule LANGUAGES CXX)

if(HALCONV_GIT)
    include(FetchContent)
    FetchContent_Declare(halconv GIT_REPOSITORY ${HALCONV_GIT} GIT_TAG main)
    FetchContent_MakeAvailable(halconv)
else()
    find_package(halconv REQUIRED)
endif()

halconv_add_kernel(my_kernels SCHEDULE row_vectors.cpp PARAMETERS vectors=2)
if(TARGET halconv::cuda)
    halconv_add_kernel(my_kernels SCHEDULE ../tutorial/3_staged.cpp NAME my_staged)
endif()

add_executable(smooth smooth.cpp)
target_link_libraries(smooth PRIVATE my_kernels)

# The halconv command, with these kernels beside its own.
if(TARGET halconv::command)
    halconv_add_command(my_halconv KERNELS my_kernels)
endif()
