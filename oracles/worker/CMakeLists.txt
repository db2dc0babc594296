find_package(simdjson REQUIRED)

add_library(loopsmith_process STATIC fault_handler.cpp process.cpp usage.cpp)
target_link_libraries(loopsmith_process PUBLIC loopsmith_ir)

# What an adapter links. It has no judge in it.
add_library(loopsmith_worker STATIC
    death.cpp decode.cpp decode_ir.cpp duties.cpp encode.cpp json_reader.cpp json_writer.cpp serve.cpp signature.cpp
    steps.cpp)
target_link_libraries(loopsmith_worker
    PUBLIC loopsmith_process loopsmith_transforms
    PRIVATE absl::strings nlohmann_json::nlohmann_json simdjson::simdjson)

add_library(loopsmith_worker_host STATIC client.cpp declared.cpp worker_target.cpp)
target_link_libraries(loopsmith_worker_host PUBLIC loopsmith_worker loopsmith_judges)
