find_package(pugixml REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(loopsmith_reports STATIC ${sources})
target_link_libraries(loopsmith_reports PUBLIC loopsmith_fuzz loopsmith_oracles PRIVATE absl::strings nlohmann_json::nlohmann_json pugixml::pugixml)
