cmake_minimum_required(VERSION 3.28)
project(own_halide LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(halconv REQUIRED)
halconv_find_halide()

add_executable(generate_ramp ramp.cpp)
target_link_libraries(generate_ramp PRIVATE Halide::Halide)
add_custom_command(OUTPUT ramp.o COMMAND generate_ramp DEPENDS generate_ramp)

add_executable(both both.cpp ramp.o)
target_include_directories(both SYSTEM PRIVATE ${HALCONV_HALIDE_INCLUDE_DIR})
target_link_libraries(both PRIVATE halconv::halconv)
