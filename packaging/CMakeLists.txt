set(manual ${CMAKE_CURRENT_BINARY_DIR}/loopsmith.1)
set(completion ${CMAKE_CURRENT_BINARY_DIR}/loopsmith.bash)
add_custom_command(OUTPUT ${manual} ${completion}
    COMMAND loopsmith manual > ${manual}
    COMMAND loopsmith completion > ${completion}
    DEPENDS loopsmith)
add_custom_target(installable ALL DEPENDS ${manual} ${completion})
add_dependencies(installable workers)

install(TARGETS loopsmith DESTINATION bin)
install(PROGRAMS loopsmith-slurm DESTINATION bin)
install(FILES ${manual} DESTINATION share/man/man1)
install(FILES ${completion} DESTINATION share/bash-completion/completions RENAME loopsmith)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/loopsmith OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples
    DESTINATION share/doc/loopsmith USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/corpus DESTINATION share/loopsmith OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME loopsmith)
set(CPACK_PACKAGE_CONTACT "The Loopsmith project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Fuzzer for the schedulers of tensor compilers")
set(CPACK_PACKAGE_DESCRIPTION
    "Generates tensor programs and schedules, has a compiler apply them, and checks\nthe result against a reference interpreter.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The openmp target compiles C at run time.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-19, libomp-19-dev, lld-19")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3-venv")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/before_packing.cmake)
include(CPack)
