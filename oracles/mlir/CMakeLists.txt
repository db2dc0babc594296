# One worker per MLIR that setup.sh has recorded. LOOPSMITH_MLIR_<worker> holds that build's or installation's root.
get_cmake_property(variables CACHE_VARIABLES)
list(FILTER variables INCLUDE REGEX "^LOOPSMITH_MLIR_")
if(NOT variables)
    return()
endif()

# Only api/ includes MLIR's headers. The rest is compiled once, for every MLIR.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(linked_sources api/module.cpp api/inspect.cpp api/jit.cpp)
list(TRANSFORM linked_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${linked_sources})
add_library(loopsmith_mlir OBJECT ${sources})
target_link_libraries(loopsmith_mlir PUBLIC loopsmith_import loopsmith_worker loopsmith_native PRIVATE absl::strings)

# MLIR's package defines its targets in the folder that finds it, so each MLIR gets a folder of its own.
foreach(variable ${variables})
    string(REGEX REPLACE "^LOOPSMITH_MLIR_" "" key ${variable})
    set(mlir_root ${${variable}})
    add_subdirectory(api worker_${key})
endforeach()
