find_package(CLI11 REQUIRED)
# A case is thousands of small allocations, on which glibc spends a fifth of the time.
find_package(mimalloc REQUIRED)

# Reading flags is no hot path, and optimising CLI11 takes longer than the rest of this folder. Link this last: of the
# copies of a template's instance, the linker keeps the first, and these are slow.
add_library(loopsmith_main STATIC main.cpp)
target_link_libraries(loopsmith_main PRIVATE loopsmith_ir CLI11::CLI11 mimalloc)
target_compile_definitions(loopsmith_main PRIVATE LOOPSMITH_VERSION="${PROJECT_VERSION}")
target_compile_options(loopsmith_main PRIVATE -O0)
# Abseil names dozens of small libraries, and loading them all is half of the start-up.
target_link_options(loopsmith_main INTERFACE LINKER:--as-needed)

# Each command registers itself, so a new file is a new command.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_executable(loopsmith ${sources})
target_link_libraries(loopsmith PRIVATE
    loopsmith_fuzz loopsmith_import loopsmith_oracles loopsmith_reports
    absl::strings absl::time nlohmann_json::nlohmann_json loopsmith_main)
