loopsmith_test(campaign_tests loopsmith_reports nlohmann_json::nlohmann_json)
add_dependencies(campaign_tests loopsmith)
target_compile_definitions(campaign_tests PRIVATE LOOPSMITH_BINARY="$<TARGET_FILE:loopsmith>")
