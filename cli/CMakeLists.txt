find_package(CLI11 REQUIRED)

# Each command registers itself, so a new file is a new command.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(loopsmith ${sources})
target_link_libraries(loopsmith PRIVATE
    loopsmith_fuzz loopsmith_import loopsmith_oracles loopsmith_reports
    absl::strings absl::time CLI11::CLI11 nlohmann_json::nlohmann_json)
# Reading flags is no hot path, and optimising CLI11 takes longer than the rest of this folder.
set_source_files_properties(main.cpp PROPERTIES
    COMPILE_DEFINITIONS LOOPSMITH_VERSION="${PROJECT_VERSION}"
    COMPILE_OPTIONS -O0)
