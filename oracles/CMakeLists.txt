include(judges.cmake)

# Builds every worker that is configured.
add_custom_target(workers)

# Makes an executable target the worker for these target names, as in loopsmith_add_worker(halide21 halide@21 halide).
function(loopsmith_add_worker target name)
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workers
        INSTALL_RPATH $ORIGIN/lib/${name}
        INSTALL_RPATH_USE_LINK_PATH ON)
    # One target for each name too, so that `run` builds only the workers that it was asked for.
    foreach(known_as ${name} ${ARGN})
        string(REPLACE @ - known_as ${known_as})
        add_custom_target(worker-${known_as} DEPENDS ${target})
    endforeach()
    add_dependencies(workers ${target})
    install(TARGETS ${target} RUNTIME_DEPENDENCY_SET ${target}_libraries DESTINATION libexec/loopsmith)
    # A library from a wheel or from the user's own build goes along. The system's stay where they are.
    install(RUNTIME_DEPENDENCY_SET ${target}_libraries DESTINATION libexec/loopsmith/lib/${name}
        PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc..)[.]so)"
        POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/")
    foreach(alias ${ARGN})
        set(link ${PROJECT_BINARY_DIR}/workers/${alias})
        add_custom_command(TARGET ${target} POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink ${name} ${link})
        install(FILES ${link} DESTINATION libexec/loopsmith)
    endforeach()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

add_library(loopsmith_oracles STATIC conformance.cpp registry.cpp replay.cpp)
target_link_libraries(loopsmith_oracles PUBLIC loopsmith_worker_host loopsmith_engine_target loopsmith_openmp PRIVATE absl::strings)
