add_library(loopsmith_import STATIC reader.cpp report.cpp)
target_link_libraries(loopsmith_import PUBLIC loopsmith_process PRIVATE absl::strings nlohmann_json::nlohmann_json)
