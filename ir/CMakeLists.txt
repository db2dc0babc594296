file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(loopsmith_ir STATIC ${sources})
target_include_directories(loopsmith_ir PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(loopsmith_ir PUBLIC fmt::fmt absl::function_ref)
