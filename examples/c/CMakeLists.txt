cmake_minimum_required(VERSION 3.20)
project(blur LANGUAGES C)

find_package(halconv REQUIRED)
add_executable(blur blur.c)
target_link_libraries(blur PRIVATE halconv::cpu)  # halconv::halconv has the CUDA kernels too.
