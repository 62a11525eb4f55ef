enable_language(C)
add_executable(released_c_program 0.1.0/c/program.c)
target_link_libraries(released_c_program PRIVATE halconv::halconv)
add_test(NAME released_c_program COMMAND released_c_program)

# The catalog is built as a user's project builds it, and once more for PoCL.
set(catalog ${CMAKE_CURRENT_SOURCE_DIR}/0.1.0/catalog.json)
halconv_add_kernel(released_kernels CATALOG ${catalog})
halconv_read_catalog(${catalog} opencl OFF names sources)
halconv_write_kernel_list(opencl released_twins "${names}" list_source REGISTER)

halconv_add_tests(halconv_release_tests release_test.cpp ../common/testbeds.cpp ${sources} ${list_source})
set_target_properties(halconv_release_tests PROPERTIES UNITY_BUILD OFF)  # Descriptors share names.
target_link_libraries(halconv_release_tests PRIVATE released_kernels)
halconv_let_run_command(halconv_release_tests)
