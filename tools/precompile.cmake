# Parses the standard library's heavy headers once for all of our libraries, which shortens a first build by a third.
# The objects are then of no use to ccache in another checkout, so only `run` turns this on.
option(LOOPSMITH_PRECOMPILE "Precompile the headers that most sources include" OFF)
if(NOT LOOPSMITH_PRECOMPILE)
    return()
endif()

file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(precompiled PRIVATE fmt::fmt absl::inlined_vector nlohmann_json::nlohmann_json)
target_precompile_headers(precompiled PRIVATE
    <absl/container/inlined_vector.h> <absl/functional/function_ref.h>
    <fmt/format.h> <nlohmann/json.hpp>
    <algorithm> <chrono> <deque> <filesystem> <functional> <map> <mutex> <optional> <set> <span> <variant>)
# The result holds this checkout's paths, so it must not come from a cache. Without a time in it, it is the same each time.
set_target_properties(precompiled PROPERTIES CXX_COMPILER_LAUNCHER "")
target_compile_options(precompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

# A source with options of its own, such as -O0, may not match the header's.
function(exempt_special_sources target)
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    foreach(source ${sources})
        get_source_file_property(options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
        if(options)
            set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
        endif()
    endforeach()
endfunction()

function(precompile_under folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(FILTER targets INCLUDE REGEX "^(loopsmith|loopsmith-bench|loopsmith_[a-z_]+|tvm_worker)$")
    foreach(target ${targets})
        get_target_property(options ${target} COMPILE_OPTIONS)
        if(NOT options MATCHES "-O0|-fsanitize")
            target_precompile_headers(${target} REUSE_FROM precompiled)
            exempt_special_sources(${target})
            set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
                env CCACHE_SLOPPINESS=pch_defines,time_macros ${CMAKE_CXX_COMPILER_LAUNCHER})
        endif()
    endforeach()
    get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(inner ${folders})
        precompile_under(${inner})
    endforeach()
endfunction()
precompile_under(${PROJECT_SOURCE_DIR})
