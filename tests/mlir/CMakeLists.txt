if(NOT TARGET mlir_worker_22)
    return()
endif()

loopsmith_test(mlir_tests loopsmith_fuzz loopsmith_import loopsmith_oracles)
add_dependencies(mlir_tests mlir_worker_22)
target_compile_definitions(mlir_tests PRIVATE MLIR_ROOT="${LOOPSMITH_MLIR_22}")

add_test(NAME MlirCorpus.Holds COMMAND loopsmith replay --target mlir@22 corpus/mlir
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(MlirCorpus.Holds PROPERTIES TIMEOUT 1800)
