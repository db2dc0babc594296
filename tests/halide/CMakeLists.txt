if(NOT TARGET halide21)
    return()
endif()

loopsmith_test(halide_tests loopsmith_fuzz loopsmith_oracles)
add_dependencies(halide_tests halide21)
list(GET LOOPSMITH_HALIDE_21 0 headers)
target_compile_definitions(halide_tests PRIVATE HALIDE_HEADERS="${headers}" CXX_COMPILER="${CMAKE_CXX_COMPILER}")

foreach(release 14 19 21)
    if(TARGET halide${release})
        add_test(NAME HalideCorpus.HoldsOn${release} COMMAND loopsmith replay --target halide@${release} corpus/halide
            WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
        set_tests_properties(HalideCorpus.HoldsOn${release} PROPERTIES TIMEOUT 1800)
    endif()
endforeach()
