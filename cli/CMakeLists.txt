find_package(CLI11 REQUIRED)

# Reading flags is no hot path, and optimising CLI11 takes longer than the rest of this folder. Link this last: of the
# copies of a template's instance, the linker keeps the first, and these are slow.
add_library(loopsmith_main STATIC main.cpp)
target_link_libraries(loopsmith_main PRIVATE loopsmith_ir CLI11::CLI11)
target_compile_definitions(loopsmith_main PRIVATE LOOPSMITH_VERSION="${PROJECT_VERSION}")
target_compile_options(loopsmith_main PRIVATE -O0)

# Each command registers itself, so a new file is a new command.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_executable(loopsmith ${sources})
target_link_libraries(loopsmith PRIVATE
    loopsmith_fuzz loopsmith_import loopsmith_oracles loopsmith_reports
    absl::strings absl::time nlohmann_json::nlohmann_json loopsmith_main)
