# When cross-compiling, generators must run here while every CMake target is built for there. So
# they are built by plain commands, with this machine's compiler.
include_guard(GLOBAL)

set(HALCONV_HOST_CXX c++ CACHE STRING "When cross-compiling, the compiler for the generators")

function(halconv_host_command output inputs)
    cmake_path(GET output PARENT_PATH directory)
    file(MAKE_DIRECTORY ${directory})
    add_custom_command(OUTPUT ${output}
        COMMAND ${HALCONV_HOST_CXX} -std=c++20 -MMD -MF ${output}.d -o ${output}
            -isystem ${HALCONV_HALIDE_INCLUDE_DIR}
            "-I$<JOIN:$<TARGET_PROPERTY:halconv_schedule,INCLUDE_DIRECTORIES>,;-I>" ${inputs} ${ARGN}
        DEPENDS ${inputs}
        DEPFILE ${output}.d
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

function(halconv_host_generator file executable)
    get_property(made GLOBAL PROPERTY HALCONV_HOST_GENERATORS)
    if(executable IN_LIST made)
        return()
    endif()
    set_property(GLOBAL APPEND PROPERTY HALCONV_HOST_GENERATORS ${executable})

    set(header ${halconv_BINARY_DIR}/generators/host/precompiled.h)
    if(NOT made)
        file(CONFIGURE OUTPUT ${header} CONTENT "#include <Halide.h>\n")
        halconv_host_command(${header}.gch ${header})
    endif()

    set(objects "")
    foreach(library halconv_schedule halconv_support)
        get_target_property(sources ${library} SOURCES)
        get_target_property(directory ${library} SOURCE_DIR)
        foreach(source IN LISTS sources)
            cmake_path(GET source STEM stem)
            set(object ${halconv_BINARY_DIR}/generators/host/${stem}.o)
            if(NOT made)
                halconv_host_command(${object} ${directory}/${source} -c -include ${header})
                add_custom_command(OUTPUT ${object} APPEND DEPENDS ${header}.gch)
            endif()
            list(APPEND objects ${object})
        endforeach()
    endforeach()
    halconv_host_command(${executable} "${file};${objects}" -include ${header}
        $<TARGET_FILE:Halide::Halide> -Wl,-rpath,$<TARGET_FILE_DIR:Halide::Halide> -pthread)
endfunction()
