foreach(name install slurm)
    add_test(NAME Packaging.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND}
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(Packaging.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
