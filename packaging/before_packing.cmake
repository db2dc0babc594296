# Plain `tvm` stands for the wheels in this user's cache, which another machine lacks. `tvm@PATH` stays.
file(REMOVE ${CPACK_TEMPORARY_INSTALL_DIRECTORY}/usr/libexec/loopsmith/tvm)
