cmake_minimum_required(VERSION 3.20)
project(graph LANGUAGES CXX)

find_package(CUDAToolkit REQUIRED)
find_package(halconv REQUIRED)
add_executable(graph graph.cpp)
target_compile_features(graph PRIVATE cxx_std_17)
target_link_libraries(graph PRIVATE halconv::halconv CUDA::cudart_static)
