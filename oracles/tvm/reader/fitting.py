"""Adjusts a function where a case cannot hold it as it is."""

import math

from .notes import Changes
from .terms import Axis, Block, Buffer, Store, Term, Variable, as_term, bare, integer_in, renamed

MOST_ELEMENTS = 1 << 26  # as in ir/limits.h
KEPT_MODULUS = 16


def with_one_iterator_per_dimension(block: Block, changes: Changes) -> None:
    """TVM's simplifier turns an iterator of extent 1 into 0 where it indexes."""
    if not block.body:
        return
    target = block.body[0].target
    zero = as_term(0, block.line)
    spare = [
        axis
        for axis in block.axes
        if axis.kind == "S" and integer_in(axis.extent) == 1 and not target.mentions(axis.variable)
    ]
    index = list(target.args)
    for dimension, extent in enumerate(target.value.shape[: len(index)]):
        if integer_in(extent) == 1 and bare(index[dimension]) == zero:
            if not spare:
                spare.append(Axis(Variable("unit", block.line), "S", extent, zero))
                block.axes += spare
            index[dimension] = as_term(spare.pop(0).variable, block.line)
    if not spare and index == list(target.args):
        return
    changes.add((block.line, "the iterators of extent 1 are those of the result's dimensions"))
    block.axes = [axis for axis in block.axes if axis not in spare]
    new_terms = {as_term(axis.variable, 0): zero for axis in spare}
    new_terms[target] = Term("read", tuple(index), target.value, line=target.line)
    for stores in (block.init, block.body):
        stores[:] = [
            Store(
                renamed(each.target, new_terms),
                renamed(each.value, new_terms),
                each.condition and renamed(each.condition, new_terms),
            )
            for each in stores
        ]


def shrink_to_fit(buffers: list[Buffer], blocks: list[Block], changes: Changes) -> None:
    """Takes one amount off all of the largest extents, which keeps their differences and small remainders."""
    first: dict[int, int] = {}  # by what an extent is now
    while sum(math.prod(integer_in(extent) or 1 for extent in each.shape) for each in buffers) > MOST_ELEMENTS:
        largest = max(integer_in(extent) or 0 for each in buffers for extent in each.shape)
        cut = largest // 2 // KEPT_MODULUS * KEPT_MODULUS
        if cut == 0:
            break

        def shrunk(extent: Term, cut: int = cut, least: int = largest * 3 // 4) -> Term:
            number = integer_in(extent) or 0
            if number <= least:
                return extent
            first[number - cut] = first.get(number, number)
            return Term("const", value=number - cut, dtype=extent.dtype, line=extent.line)

        for buffer in buffers:
            buffer.shape = [shrunk(extent) for extent in buffer.shape]
        for each in dict.fromkeys(each for block in blocks for each in (*block.axes, *block.loops)):
            each.extent = shrunk(each.extent)  # type: ignore[attr-defined]
    for buffer in buffers:
        for now in (integer_in(extent) or 0 for extent in buffer.shape):
            if now in first:
                changes.add(
                    (buffer.line, f"{now} stands in for the extent {first[now]}, so that the case fits in memory")
                )
