"""A function may come with its loops already split, reordered or shared. These are the steps that give such loops."""

import math
from dataclasses import dataclass

from .draft import Draft
from .program import Stage
from .terms import Axis, Loop, Term, Variable, bare, integer_in, linear


@dataclass
class Digit:
    """A part of an iterator that one loop drives: the loop's variable, or a quotient or remainder of it."""

    loop: Loop
    divisor: int
    extent: int | None
    name: str = ""


def digit_in(term: Term | None, loops: dict[Variable, Loop]) -> Digit | None:
    if term is None or term.op not in ("var", "//", "%"):
        return None
    if term.op == "var":
        return Digit(loops[term.value], 1, integer_in(loops[term.value].extent)) if term.value in loops else None
    whole, count = digit_in(term.args[0], loops), integer_in(term.args[1])
    if whole is None or whole.extent is None or count is None or count < 1 or whole.extent % count:
        return None
    if term.op == "%":
        return Digit(whole.loop, whole.divisor, count)
    return Digit(whole.loop, whole.divisor * count, whole.extent // count)


def digits_of(axis: Axis, loops: dict[Variable, Loop]) -> list[Digit] | None:
    """Outermost first. None unless they count through the iterator once."""
    parts = [(digit_in(part, loops), factor) for part, factor in reversed(linear(bare(axis.binding)).items())]
    digits: list[Digit] = []
    stride = 1
    for digit, factor in sorted(parts, key=lambda part: (part[1], part[0] is None or part[0].extent != 1)):
        if digit is None or (factor != stride and digit.extent != 1):
            return None
        digits.insert(0, digit)
        stride *= digit.extent or 0
    if len(digits) == 1 and linear(bare(digits[0].loop.extent)) == linear(bare(axis.extent)):
        return digits
    extent, inner = integer_in(axis.extent), math.prod(digit.extent or 0 for digit in digits[1:])
    return digits if extent is not None and inner > 0 and 0 <= stride - extent < inner else None


def is_tiling(stage: Stage, digits: dict[Axis, list[Digit]]) -> bool:
    """Whether every loop is used up, and the predicate only keeps the iterators in their domains."""
    for loop in stage.block.loops:
        own = [digit.extent or 0 for parts in digits.values() for digit in parts if digit.loop is loop]
        if math.prod(own) != (integer_in(loop.extent) or 0):
            return False
    guards = [bare(stage.block.predicate)] if stage.block.predicate else []
    bounds = [(linear(bare(axis.binding)), linear(bare(axis.extent))) for axis in digits]
    for guard in guards:
        if guard.op == "and":
            guards += guard.args
        elif guard.op != "<" or tuple(map(linear, guard.args)) not in bounds:
            return False
    return True


def tiling_of(stage: Stage) -> dict[Axis, list[Digit]] | None:
    loops = {loop.variable: loop for loop in stage.block.loops}
    found = {axis: digits_of(axis, loops) for axis in stage.iterators}
    digits = {axis: parts for axis, parts in found.items() if parts is not None}
    return digits if len(digits) == len(found) and is_tiling(stage, digits) else None


def shape_loops(draft: Draft, stage: Stage, digits: dict[Axis, list[Digit]]) -> dict[Loop, str]:
    current: list[str] = []
    idle = []  # the loops of iterators that the report binds to 0
    for axis, name in stage.iterators.items():
        names = draft.split(stage.name, name, [None, *(digit.extent for digit in digits[axis][1:])])
        for digit, each in zip(digits[axis], names, strict=False):
            digit.name = each
        current += names
        idle += [] if digits[axis] else names
    ordered = sorted((digit for parts in digits.values() for digit in parts), key=lambda digit: -digit.divisor)
    groups = {loop: [digit.name for digit in ordered if digit.loop is loop] for loop in stage.block.loops}
    for group in groups.values():
        if not group:
            group.append(draft.loop_names.claim("unit"))
            draft.add(stage.name, "tvm.add_unit_loop", group[0])
            current += group
        group[:0], idle = idle, []
    wanted = idle + [name for group in groups.values() for name in group]
    if wanted != current:
        draft.add(stage.name, "reorder", *wanted)
    return {loop: draft.fuse(stage.name, group) for loop, group in groups.items()}


def shared(first: list[Loop], second: list[Loop]) -> list[Loop]:
    return [loop for loop in first if loop in second]


def place(draft: Draft, stage: Stage, names: dict[str, dict[Loop, str]]) -> None:
    """For a block that covers more or less than a tile: TVM infers its loops again."""
    stages = draft.program.stages
    hosts = [other for other in stages if other.name in names and shared(stage.block.loops, other.block.loops)]
    if not hosts:
        raise draft.error("a case has no form for the way in which the loops drive this block")
    host = max(hosts[::-1], key=lambda other: len(shared(stage.block.loops, other.block.loops)))
    step = "compute_at" if stages.index(host) > stages.index(stage) else "reverse_compute_at"
    draft.note(f"`{step}` puts the block here, and infers its loops")
    common = shared(stage.block.loops, host.block.loops)
    own_units = any(integer_in(loop.extent) == 1 for loop in stage.block.loops[len(common) :])
    if own_units:
        draft.choose("tvm.unit_loops", "keep")
    if not draft.add(stage.name, step, host.name, names[host.name][common[-1]]):
        raise draft.error("a case has no form for the way in which the loops drive this block")


def restore_loops(draft: Draft) -> dict[str, str]:
    """Returns the stages that these steps make, by their names in the report."""
    stages = draft.program.stages
    names: dict[str, dict[Loop, str]] = {}
    for stage in stages:
        draft.line = stage.block.line
        order = [list(stage.iterators).index(axis) for axis in stage.block.axes]
        if order != sorted(order):
            draft.add(stage.name, "tvm.reorder_block_iter_var", order)
        if (digits := tiling_of(stage)) is not None:
            names[stage.name] = shape_loops(draft, stage, digits)
    tiled = [stage for stage in stages if stage.name in names]
    # TVM merges only loops whose outer ones are shared already, or hold nothing else.
    for depth in range(max((len(stage.block.loops) for stage in tiled), default=0)):
        for first, second in zip(tiled, tiled[1:], strict=False):
            draft.line = second.block.line
            for loop in shared(first.block.loops, second.block.loops)[depth : depth + 1]:
                draft.add(first.name, "merge", names[first.name][loop], second.name, names[second.name][loop])
    for stage in reversed(stages):
        draft.line = stage.block.line
        if stage.name not in names:
            place(draft, stage, names)
    made = {}
    for stage in tiled:
        if stage.init and stage.init.name != f"{stage.block.name}_start":
            draft.line = stage.init.line
            own = [loop for loop in stage.block.loops if loop not in stage.init.loops]
            made[stage.init.name] = draft.program.names.claim(stage.init.name)
            draft.note("`decompose_reduction` makes this block, and infers its loops")
            draft.add(stage.name, "decompose_reduction", names[stage.name][own[0]], made[stage.init.name])
    for loop in dict.fromkeys(loop for stage in stages for loop in stage.block.loops):
        draft.line = loop.variable.line
        owner = next((stage.name for stage in tiled if loop in names[stage.name]), None)
        if owner is None:
            if loop.kind != "serial" or loop.annotations:
                draft.note("this loop is a plain one")
            continue
        if loop.kind != "serial":
            draft.add(owner, loop.kind, names[owner][loop])
        for key, value in loop.annotations.items():
            draft.annotate(owner, names[owner][loop], key, integer_in(value))
    for stage in tiled:
        if stage.block.outer:
            name, loop = stage.block.outer
            draft.line = stage.block.line
            made[name] = draft.program.names.claim(name)
            draft.note(f"`blockize` makes the block `{name}` around this one")
            draft.add(stage.name, "tvm.blockize", names[stage.name][loop], made[name])
    return made
