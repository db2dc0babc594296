# The engine target exports C too.
add_library(loopsmith_c_source STATIC c_source.cpp reproducer.cpp)
target_link_libraries(loopsmith_c_source PUBLIC loopsmith_ir PRIVATE absl::flat_hash_map absl::strings)

add_library(loopsmith_openmp STATIC batch.cpp openmp_target.cpp runner.cpp toolchain.cpp)
target_link_libraries(loopsmith_openmp
    PUBLIC loopsmith_c_source loopsmith_engine_target loopsmith_worker
    PRIVATE loopsmith_native absl::strings ${CMAKE_DL_LIBS})
