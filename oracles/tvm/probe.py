"""Describes the TVM that this Python imports, as JSON on the last line of standard output.

The worker then loads the same libraries by itself, and runs the same passes as `tvm.compile`.
The arguments are the pass settings that change the list of passes.
"""

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tvm

PassCall = tuple[str, list[Any]]

LOAD_ORDER = ["libtvm_ffi.so", "libtvm_runtime.so", "libtvm_compiler.so", "libtvm.so"]


def loaded_libraries() -> list[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    mapped = {Path(line.split(maxsplit=5)[-1]) for line in lines}
    return [str(path) for name in LOAD_ORDER for path in mapped if path.name == name]


def record_passes(calls: list[PassCall]) -> None:
    """From here on, each pass that Python makes adds its constructor and arguments to `calls`."""

    def recording(name: str, constructor: Callable[..., Any]) -> Callable[..., Any]:
        def construct(*arguments: Any) -> Any:
            calls.append((name, list(arguments)))
            return constructor(*arguments)

        return construct

    for space in ("s_tir.transform", "tirx.transform"):
        api = sys.modules[f"tvm.{space}._ffi_api"]
        for name, constructor in list(vars(api).items()):
            if name[0].isupper() and callable(constructor):
                setattr(api, name, recording(f"{space}.{name}", constructor))


def main(switches: list[str]) -> None:
    calls: list[PassCall] = []
    record_passes(calls)
    pipelines = {}
    for switch in ["", *switches]:
        pipeline, finish_host, _ = tvm.tirx.get_tir_pipeline("default")
        with tvm.transform.PassContext(config={switch: True} if switch else {}):
            pipeline(tvm.IRModule())
            finish_host()
        pipelines[switch] = list(calls)
        calls.clear()
    libraries = loaded_libraries()
    description = {
        "version": tvm.__version__,
        "libraries": libraries,
        "pipelines": pipelines,
        "sources": [*libraries, tvm.__file__, inspect.getfile(finish_host), __file__],
    }
    print(json.dumps(description))


if __name__ == "__main__":
    main(sys.argv[1:])
