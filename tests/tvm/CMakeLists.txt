if(NOT LOOPSMITH_TVM)
    return()
endif()

loopsmith_test(tvm_tests loopsmith_fuzz loopsmith_import loopsmith_oracles absl::strings)
add_dependencies(tvm_tests tvm_worker)

add_test(NAME TvmCorpus.Holds COMMAND loopsmith replay --target tvm corpus/tvm WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(TvmCorpus.Holds PROPERTIES TIMEOUT 1800)
