# What goes into the wheel beside the Python sources: the extension module and the command.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(halconv_python STABLE_ABI NB_SUPPRESS_WARNINGS core.cpp)
set_target_properties(halconv_python PROPERTIES OUTPUT_NAME _core)
target_link_libraries(halconv_python PRIVATE halconv::halconv halconv_internal)
# With a C++ library of its own and no symbols shown, it loads beside any build of PyTorch.
target_link_options(halconv_python PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)

install(TARGETS halconv_python DESTINATION halconv COMPONENT python)
install(TARGETS halconv_tool DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
