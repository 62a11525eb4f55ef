add_library(halconv_support STATIC files.cpp process.cpp)
target_include_directories(halconv_support PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
