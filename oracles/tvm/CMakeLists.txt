# One worker serves every release, and needs no TVM to build. It is the plain `tvm` once setup.sh has installed that.
set(LOOPSMITH_TVM OFF CACHE BOOL "The default release of TVM is installed")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tvm_worker ${sources})
target_link_libraries(tvm_worker PRIVATE
    loopsmith_worker loopsmith_native absl::flat_hash_map absl::flat_hash_set absl::strings
    nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
foreach(replaced TVMFFIBacktrace TVMBackendAllocWorkspace TVMBackendFreeWorkspace)
    target_link_options(tvm_worker PRIVATE LINKER:--export-dynamic-symbol=${replaced})
endforeach()

if(LOOPSMITH_TVM)
    loopsmith_add_worker(tvm_worker tvm@any tvm)
else()
    loopsmith_add_worker(tvm_worker tvm@any)
endif()
configure_file(probe.py ${PROJECT_BINARY_DIR}/workers/tvm_probe.py COPYONLY)
file(GLOB reader RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/reader CONFIGURE_DEPENDS reader/*.py)
foreach(module ${reader})
    configure_file(reader/${module} ${PROJECT_BINARY_DIR}/workers/tvm_reader/${module} COPYONLY)
    install(FILES reader/${module} DESTINATION libexec/loopsmith/tvm_reader)
endforeach()
install(FILES probe.py DESTINATION libexec/loopsmith RENAME tvm_probe.py)
# It runs a few hundred times for an import, and optimising its JSON takes longer than any of those.
set_source_files_properties(mirror.cpp PROPERTIES COMPILE_OPTIONS -O0)
