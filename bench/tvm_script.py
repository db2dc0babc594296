"""The rate of a plain script that parses, schedules, compiles and runs each case once.

    ./run gen --target tvm --count 300 --out cases
    ~/.cache/loopsmith/tvm-0.27/bin/python bench/tvm_script.py cases/*

`./run bench modes --target tvm` checks the same cases. Importing TVM and writing the scripts are not counted. Each case
runs in a fork, because some kill the process.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import tvm
import tvm.script.tirx

LOOPSMITH = Path(__file__).resolve().parent.parent / "build/loopsmith"


def check(script: Path) -> None:
    names = runpy.run_path(str(script))
    kernel = tvm.compile(names["schedule"]().mod, target="llvm")
    for run in names["RUNS"]:
        names["check"](kernel["main"], *run)


def cpu_seconds_of(script: Path) -> float:
    child = os.fork()
    if child == 0:
        try:
            os.close(sys.stderr.fileno())
            check(script)
        finally:
            os._exit(0)
    usage = os.wait4(child, 0)[2]
    return usage.ru_utime + usage.ru_stime


def main(cases: list[str]) -> None:
    os.environ["TVM_NUM_THREADS"] = "1"
    # What the first case would load and set up, every fork then has.
    tvm.compile(tvm.te.create_prim_func([tvm.te.compute((1,), lambda i: i)]), target="llvm")
    seconds = 0.0
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "case.py"
        for case in cases:
            script.write_bytes(subprocess.check_output([LOOPSMITH, "export", case, "--to", f"tvm@{sys.executable}"]))
            seconds += cpu_seconds_of(script)
    print(f"{len(cases) / seconds:.1f} cases per CPU second ({len(cases)} in {seconds:.2f} s)")


if __name__ == "__main__":
    main(sys.argv[1:])
