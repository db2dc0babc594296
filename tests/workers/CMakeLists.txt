add_executable(mock_worker mock/main.cpp)
target_link_libraries(mock_worker PRIVATE loopsmith_worker)
# So that its stack frames have names.
set_target_properties(mock_worker PROPERTIES ENABLE_EXPORTS ON)

loopsmith_test(worker_tests loopsmith_fuzz loopsmith_oracles)
add_dependencies(worker_tests mock_worker)
target_compile_definitions(worker_tests PRIVATE MOCK_WORKER="$<TARGET_FILE:mock_worker>")
