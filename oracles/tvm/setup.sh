# Sourced by ./run. Each release of TVM works only with the apache-tvm-ffi of its time, so both are pinned.
case "${release:-0.27}" in
0.27)
    need_wheels tvm-0.27 apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post0 numpy==2.4.6
    configure -DLOOPSMITH_TVM=ON
    ;;
0.25) need_wheels tvm-0.25 apache-tvm==0.25.0 apache-tvm-ffi==0.1.12 numpy==2.4.6 ;;
/*) ;;
*) die "tvm@$release: the releases are 0.25 and 0.27. For another, give the path of a Python that imports tvm" ;;
esac
