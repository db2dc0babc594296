file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(loopsmith_transforms STATIC ${sources})
target_link_libraries(loopsmith_transforms PUBLIC loopsmith_ir PRIVATE absl::cleanup absl::flat_hash_map absl::hash)
