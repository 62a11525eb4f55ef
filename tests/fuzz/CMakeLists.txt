# Always configured, so that lint sees their flags. They link only with Clang's libFuzzer.
foreach(target catalog npy problem results)
    add_executable(fuzz_${target} EXCLUDE_FROM_ALL ${target}.cpp entry.cpp)
    target_include_directories(fuzz_${target} PRIVATE ../../tools/command ../../tools/tune)
    target_link_libraries(fuzz_${target} PRIVATE halconv_command)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()
