add_executable(halconv_tests api_test.cpp kernel_test.cpp layout_test.cpp problem_test.cpp testbeds.cpp)
target_link_libraries(halconv_tests PRIVATE halconv_harness GTest::gtest_main)
target_compile_options(halconv_tests PRIVATE -O1)
if(HALCONV_CUDA)
    target_link_libraries(halconv_tests PRIVATE halconv_opencl_twins)
    target_compile_definitions(halconv_tests PRIVATE HALCONV_HAS_CUDA)
endif()

# Two processes that each take half of the tests: a process per test would compile each kernel for
# PoCL several times.
foreach(shard 0 1)
    add_test(NAME library_${shard} COMMAND halconv_tests)
    set_tests_properties(library_${shard} PROPERTIES
        ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
