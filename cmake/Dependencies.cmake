# The libraries of the tools and tests: the system's where it has them, and downloaded otherwise.
include(FetchContent)

FetchContent_Declare(nlohmann_json SYSTEM EXCLUDE_FROM_ALL
    URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
    FIND_PACKAGE_ARGS 3.9)
FetchContent_MakeAvailable(nlohmann_json)

if(HALCONV_TOOLS)
    FetchContent_Declare(CLI11 SYSTEM EXCLUDE_FROM_ALL
        URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz
        FIND_PACKAGE_ARGS)
    FetchContent_MakeAvailable(CLI11)
endif()

if(HALCONV_TESTS)
    set(INSTALL_GTEST OFF)
    FetchContent_Declare(GTest SYSTEM EXCLUDE_FROM_ALL
        URL https://github.com/google/googletest/archive/refs/tags/v1.17.0.tar.gz
        FIND_PACKAGE_ARGS)
    FetchContent_MakeAvailable(GTest)
endif()
