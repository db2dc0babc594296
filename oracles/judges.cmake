# The judges link the IR alone, so that they can share no logic with the engine.
file(GLOB judge_sources CONFIGURE_DEPENDS
    ${CMAKE_CURRENT_LIST_DIR}/machine/*.cpp
    ${CMAKE_CURRENT_LIST_DIR}/reference/*.cpp)
add_library(loopsmith_judges STATIC
    ${CMAKE_CURRENT_LIST_DIR}/compare.cpp
    ${CMAKE_CURRENT_LIST_DIR}/data.cpp
    ${judge_sources})
target_link_libraries(loopsmith_judges PUBLIC loopsmith_ir PRIVATE absl::flat_hash_map absl::inlined_vector)
