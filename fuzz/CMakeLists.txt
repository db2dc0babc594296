file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/fuzz/libfuzzer/[^/]*$")
add_library(loopsmith_fuzz STATIC ${sources})
target_link_libraries(loopsmith_fuzz PUBLIC loopsmith_ir loopsmith_transforms loopsmith_oracles Threads::Threads)
