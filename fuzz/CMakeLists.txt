file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/fuzz/libfuzzer/(parsers/)?[^/]*$")
add_library(loopsmith_fuzz STATIC ${sources})
target_link_libraries(loopsmith_fuzz PUBLIC loopsmith_ir loopsmith_transforms loopsmith_oracles Threads::Threads)
target_link_libraries(loopsmith_fuzz PRIVATE absl::strings nlohmann_json::nlohmann_json)
set_source_files_properties(campaign/campaign.cpp campaign/finding.cpp
    PROPERTIES COMPILE_DEFINITIONS LOOPSMITH_VERSION="${PROJECT_VERSION}")
add_subdirectory(libfuzzer)
