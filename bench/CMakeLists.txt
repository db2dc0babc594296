find_package(CLI11 REQUIRED)

# As in cli/, each command registers itself, so a new file is a new benchmark.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(loopsmith-bench ${sources} ../cli/main.cpp ../cli/target_options.cpp)
target_link_libraries(loopsmith-bench PRIVATE loopsmith_fuzz loopsmith_oracles absl::strings CLI11::CLI11)
set_source_files_properties(../cli/main.cpp PROPERTIES
    COMPILE_DEFINITIONS LOOPSMITH_VERSION="${PROJECT_VERSION}"
    COMPILE_OPTIONS -O0)
