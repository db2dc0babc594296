set(LIB_FUZZING_ENGINE "$ENV{LIB_FUZZING_ENGINE}" CACHE STRING "The fuzzing engine to link, if CXXFLAGS hold the instrumentation")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

# The code under test is compiled again, instrumented. These objects take the place of the library's own.
foreach(part ir transforms judges worker import)
    get_target_property(sources loopsmith_${part} SOURCES)
    get_target_property(folder loopsmith_${part} SOURCE_DIR)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    add_library(instrumented_${part} OBJECT EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(instrumented_${part} PRIVATE loopsmith_ir)
    target_compile_options(instrumented_${part} PRIVATE ${sanitizers} -O1 -gline-tables-only)
endforeach()

add_custom_target(fuzzers)

# The arguments after the library are the parts to instrument.
function(add_fuzzer name source library)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    add_dependencies(fuzzers ${name})
    target_link_libraries(${name} PRIVATE ${library} absl::strings ${LIB_FUZZING_ENGINE})
    if(NOT LIB_FUZZING_ENGINE)
        list(TRANSFORM ARGN PREPEND instrumented_)
        target_link_libraries(${name} PRIVATE ${ARGN} xxhash)
        target_compile_options(${name} PRIVATE ${sanitizers} -O1 -gline-tables-only)
        target_link_options(${name} PRIVATE ${sanitizers})
    endif()
endfunction()

add_fuzzer(loopsmith-libfuzzer entry.cpp loopsmith_fuzz ir transforms judges)
add_fuzzer(loopsmith-libfuzzer-cases parsers/cases.cpp loopsmith_ir ir)
add_fuzzer(loopsmith-libfuzzer-replies parsers/replies.cpp loopsmith_worker_host ir judges worker)
add_fuzzer(loopsmith-libfuzzer-reports parsers/reports.cpp loopsmith_import import)
# It needs the workers and their compilers, which a fuzzing service does not get.
if(NOT LIB_FUZZING_ENGINE)
    add_fuzzer(loopsmith-libfuzzer-imports parsers/imports.cpp "loopsmith_import;loopsmith_fuzz" import)
endif()
