cmake_minimum_required(VERSION 3.25)
project(Loopsmith VERSION 0.3.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(LOOPSMITH_TESTS "Build the tests and benchmarks" ON)

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

add_subdirectory(ir)
add_subdirectory(transforms)
add_subdirectory(oracles)
add_subdirectory(fuzz)
add_subdirectory(reports)
add_subdirectory(cli)
add_subdirectory(packaging)

if(LOOPSMITH_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()

include(tools/precompile.cmake)
