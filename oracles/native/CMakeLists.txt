add_library(loopsmith_native STATIC guarded.cpp fault.cpp)
target_link_libraries(loopsmith_native PUBLIC loopsmith_ir Threads::Threads PRIVATE loopsmith_process)
