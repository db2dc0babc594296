#!/usr/bin/env python3
"""A toy tensor compiler as a Loopsmith worker. It turns each stage into nested Python loops, and has one bug.

    loopsmith conform --target exec:examples/toy_worker.py
    loopsmith fuzz --target exec:examples/toy_worker.py --time 30s

docs/workers.md describes the protocol.
"""

import json
import math
import sys
from typing import Any

Json = Any

GREETING = {"protocol": 1, "name": "toy", "version": "1.0", "types": ["i32"], "steps": ["split", "reorder", "reverse"]}

# fmt: off
OPERATIONS = {
    "add": "({} + {})", "sub": "({} - {})", "mul": "({} * {})", "div": "({} // {})", "mod": "({} % {})",
    "neg": "(-{})", "abs": "abs({})", "min": "min({}, {})", "max": "max({}, {})", "clamp": "max(min({0}, {2}), {1})",
    "eq": "({} == {})", "ne": "({} != {})", "lt": "({} < {})", "le": "({} <= {})", "gt": "({} > {})",
    "ge": "({} >= {})", "and": "({} and {})", "or": "({} or {})", "not": "(not {})", "if": "({1} if {0} else {2})",
    "cast": "int({})",
}
# fmt: on
# Each reduction's operation and default start.
REDUCTIONS = {"sum": ("add", 0), "prod": ("mul", 1), "maxof": ("max", -(2**31)), "minof": ("min", 2**31 - 1)}


class Refused(Exception):
    """Takes a rule's name and a message."""


class Unsupported(Exception):
    pass


def code(expr: Json, shapes: dict[str, list[int]]) -> str:
    """Names get a prefix, because a tensor may be called `for`."""
    if isinstance(expr, int):
        return f"({expr})"
    if isinstance(expr, str):
        return f"it_{expr}"
    operation, result_type, *operands = expr
    if result_type not in ("i32", "bool"):
        raise Unsupported(f"a value of type {result_type}")
    if operation == "const":
        return str(operands[0])
    if operation == "read":
        name, *indices = operands
        offset = "0"
        for index, extent in zip(indices, shapes[name], strict=True):
            offset = f"({offset} * {extent} + {code(index, shapes)})"
        return f"buffers[{name!r}][{offset}]"
    return OPERATIONS[operation].format(*(code(operand, shapes) for operand in operands))


def constant(extent: Json) -> int:
    return int(eval(code(extent, {})))


class Nest:
    """The loops of one stage. Each loop has a number, since a name may be used again after a split."""

    def __init__(self, stage: Json) -> None:
        self.stage = stage
        self.iterators = stage["spatial"] + stage["reduce"]
        self.extents = [constant(iterator["extent"]) for iterator in self.iterators]
        self.loops = [(iterator["name"], number) for number, iterator in enumerate(self.iterators)]
        self.backwards: set[int] = set()
        self.splits: list[str] = []

    def place(self, name: str) -> int:
        for place, (loop, _) in enumerate(self.loops):
            if loop == name:
                return place
        raise Refused("skip.no-such-name", f"there is no loop {name}")

    def split(self, v: str, outer: str, inner: str, factor: int, tail: str = "guard") -> None:
        place = self.place(v)
        if factor < 1:
            raise Refused("split.bad-factor", "a factor must be at least 1")
        if outer == inner or any(name in (outer, inner) and name != v for name, _ in self.loops):
            raise Refused("split.name-taken", "the new loops need new names")
        old, new = self.loops[place][1], len(self.extents)
        self.extents += [math.ceil(self.extents[old] / factor), factor]
        self.loops[place : place + 1] = [(outer, new), (inner, new + 1)]
        self.splits.insert(0, f"v{old} = v{new} * {factor} + v{new + 1}")

    def reorder(self, loops: list[str]) -> None:
        places = [self.place(name) for name in loops]
        if len(set(places)) < len(places):
            raise Refused("reorder.repeated", "a loop is named twice")
        for place, loop in zip(sorted(places), [self.loops[place] for place in places], strict=True):
            self.loops[place] = loop

    def reverse(self, v: str) -> None:
        self.backwards ^= {self.loops[self.place(v)][1]}

    def source(self, shapes: dict[str, list[int]]) -> str:
        stage = self.stage
        element = code(["read", "i32", stage["tensors"][0], *stage["index"]], shapes)
        value = code(stage["values"][0], shapes)
        lines = []
        if stage["kind"] != "map":
            operation, start = REDUCTIONS[stage["kind"]]
            value = OPERATIONS[operation].format(element, value)
            spatial = [(f"it_{it['name']}", f"range({constant(it['extent'])})") for it in stage["spatial"]]
            lines += nested(spatial, [f"{element} = {code(stage.get('start', start), shapes)}"])
        # The bug: only the iterators are guarded. When an inner loop is split again by a factor that does not divide
        # it, the excess lands in the next tile, and a sum counts those terms twice.
        guards = [f"v{number} < {self.extents[number]}" for number in range(len(self.iterators))]
        guards.append(code(stage.get("where", 1), shapes))
        names = [f"it_{iterator['name']} = v{number}" for number, iterator in enumerate(self.iterators)]
        loops = [(f"v{n}", f"range({self.extents[n]})[::{-1 if n in self.backwards else 1}]") for _, n in self.loops]
        lines += nested(loops, [*self.splits, *names, f"if {' and '.join(guards)}: {element} = {value}"])
        return "\n".join(lines)


def nested(loops: list[tuple[str, str]], body: list[str]) -> list[str]:
    if len(loops) > 16:
        raise Unsupported("Python cannot nest so many loops")
    heads = [f"{' ' * depth}for {variable} in {values}:" for depth, (variable, values) in enumerate(loops)]
    return heads + [" " * len(loops) + line for line in body]


def answer(request: Json) -> Json:
    shapes = {tensor["name"]: [constant(extent) for extent in tensor["shape"]] for tensor in request["tensors"]}
    nests = {stage["name"]: Nest(stage) for stage in request["stages"]}
    refusals = []
    for index, step in enumerate(request["steps"]):
        try:
            if step["stage"] not in nests:
                raise Refused("skip.no-such-name", f"there is no stage {step['stage']}")
            getattr(nests[step["stage"]], step["name"])(**step["args"])
        except Refused as refusal:
            refusals.append({"step": index, "rule": refusal.args[0], "message": refusal.args[1]})
    source = "\n".join(nest.source(shapes) for nest in nests.values())
    kernel = compile("def kernel(buffers):\n " + source.replace("\n", "\n "), "kernel", "exec")
    scope: dict[str, Any] = {}
    exec(kernel, scope)
    results = []
    for run in request["runs"]:
        buffers = {name: [0] * math.prod(shape) for name, shape in shapes.items()}
        buffers |= {buffer["name"]: buffer["data"] for buffer in run["inputs"] + run["outputs"]}
        scope["kernel"](buffers)
        # Python's integers do not wrap as a machine's would.
        outputs = [[(x + 2**31) % 2**32 - 2**31 for x in buffers[output["name"]]] for output in run["outputs"]]
        results.append({"outputs": outputs})
    return {"refusals": refusals, "results": results}


def main() -> None:
    print(json.dumps(GREETING), flush=True)
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Unsupported as cause:
            reply = {"status": "unsupported", "message": str(cause)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
