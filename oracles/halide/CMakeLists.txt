# One worker for each cache variable LOOPSMITH_HALIDE_<release>, which setup.sh points at an installation.
get_cmake_property(installations CACHE_VARIABLES)
list(FILTER installations INCLUDE REGEX "^LOOPSMITH_HALIDE_")
if(NOT installations)
    return()
endif()

# Lowering spends a fifth of its time in the system's allocator.
find_package(mimalloc REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(loopsmith_halide OBJECT ${sources})
target_link_libraries(loopsmith_halide PUBLIC loopsmith_worker loopsmith_native)

file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
foreach(installation ${installations})
    string(REGEX REPLACE "^LOOPSMITH_HALIDE_" "" release ${installation})
    # The value is a list: the folder of Halide.h, the library, and a version if the header states none.
    set(parts ${${installation}})
    list(POP_FRONT parts include library version)
    if(NOT EXISTS ${include}/Halide.h OR NOT EXISTS ${library})
        continue()
    endif()
    set(worker halide${release})
    add_executable(${worker} ${library_sources})
    target_include_directories(${worker} SYSTEM PRIVATE ${include})
    target_link_libraries(${worker} PRIVATE mimalloc absl::strings loopsmith_halide ${library} ${CMAKE_DL_LIBS})
    # Halide.h is slow to compile, and the time at run time goes to the library.
    target_compile_options(${worker} PRIVATE -O1)
    set_source_files_properties(library/interpreter.cpp PROPERTIES COMPILE_OPTIONS -O0)
    if(version MATCHES "^([0-9]+)\\.([0-9]+)\\.([0-9]+)")
        target_compile_definitions(${worker} PRIVATE HALIDE_VERSION_MAJOR=${CMAKE_MATCH_1}
            HALIDE_VERSION_MINOR=${CMAKE_MATCH_2} HALIDE_VERSION_PATCH=${CMAKE_MATCH_3})
    endif()
    # An installation carries a wheel's library, and so its licence.
    file(GLOB licence ${include}/../../halide-*.dist-info/LICENSE* ${include}/../../halide-*.dist-info/licenses/*)
    install(FILES ${licence} DESTINATION share/doc/loopsmith/licences/halide@${release})
    if(release STREQUAL "21")
        loopsmith_add_worker(${worker} halide@21 halide)
    else()
        loopsmith_add_worker(${worker} halide@${release})
    endif()
endforeach()
