loopsmith_test(engine_tests loopsmith_fuzz loopsmith_process loopsmith_reports nlohmann_json::nlohmann_json)
add_dependencies(engine_tests loopsmith)
target_compile_definitions(engine_tests PRIVATE LOOPSMITH_PROGRAM="$<TARGET_FILE:loopsmith>")
