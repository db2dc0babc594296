# As in cli/, each command registers itself, so a new file is a new benchmark.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(loopsmith-bench ${sources} ../cli/target_options.cpp)
target_link_libraries(loopsmith-bench PRIVATE loopsmith_fuzz loopsmith_oracles absl::strings loopsmith_main)
