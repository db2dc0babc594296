find_package(pugixml REQUIRED)

loopsmith_test(cli_tests loopsmith_fuzz loopsmith_process nlohmann_json::nlohmann_json pugixml::pugixml)
add_dependencies(cli_tests loopsmith)
target_compile_definitions(cli_tests PRIVATE LOOPSMITH_PROGRAM="$<TARGET_FILE:loopsmith>")

add_test(NAME Corpus.MeetsItsExpectations COMMAND loopsmith replay corpus WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Corpus.MeetsItsExpectations PROPERTIES TIMEOUT 1800)
