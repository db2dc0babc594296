find_package(pugixml REQUIRED)

loopsmith_test(cli_tests loopsmith_fuzz loopsmith_process nlohmann_json::nlohmann_json pugixml::pugixml)
add_dependencies(cli_tests loopsmith)
target_compile_definitions(cli_tests PRIVATE LOOPSMITH_PROGRAM="$<TARGET_FILE:loopsmith>")

# Each compiler's own tests replay its folder.
add_test(NAME Corpus.HoldsOnOurTargets COMMAND loopsmith replay corpus --target engine,openmp)
add_test(NAME Corpus.BasicsHoldEverywhere COMMAND loopsmith replay corpus/basics)
set_tests_properties(Corpus.HoldsOnOurTargets Corpus.BasicsHoldEverywhere
    PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} TIMEOUT 1800)
