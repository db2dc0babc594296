"""Tensor expressions, as the blocks that `te.create_prim_func` makes of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .intrinsics import converted, extreme
from .notes import ReportError
from .signatures import bound
from .terms import Axis, Block, Buffer, Function, Loop, Store, Term, Unknown, Variable, apply, as_term, integer_in

REDUCERS = {"sum": "+", "max": "max", "min": "min"}


@dataclass
class Reduction:
    op: str
    source: Term
    axes: list[Axis]
    where: Term | None


def shape_of(value: Any, line: int) -> list[Term]:
    return [as_term(extent, line) for extent in (value if isinstance(value, list) else [value])]


def placeholder(args: list[Any], keywords: dict[str, Any], line: int) -> Buffer:
    shape, dtype, name = bound("placeholder", "shape dtype=None name='placeholder'", args, keywords, line)
    return Buffer(str(name), line, shape_of(shape, line), dtype if isinstance(dtype, str) else "float32")


def reduce_axis(args: list[Any], keywords: dict[str, Any], line: int) -> Axis:
    (start, extent), name = bound("reduce_axis", "dom name='rv'", args, keywords, line)
    if integer_in(start) != 0:
        raise ReportError(line, "a case has no form for an iterator that does not start at 0")
    variable = Variable(str(name), line)
    return Axis(variable, "R", as_term(extent, line), as_term(variable, line))


def reduction(name: str, args: list[Any], keywords: dict[str, Any], line: int) -> Reduction:
    source, axes, where = bound(name, "expr axis where=None", args, keywords, line)
    axes = axes if isinstance(axes, list) else [axes]
    if not all(isinstance(axis, Axis) for axis in axes):
        raise ValueError(name)
    return Reduction(REDUCERS[name], as_term(source, line), axes, None if where is None else as_term(where, line))


def dtype_of(term: Term) -> str:
    if term.op == "read":
        return str(term.value.dtype)
    if term.dtype or not term.args:
        return term.dtype or ("float32" if isinstance(term.value, float) else "int32")
    operands = term.args[1:] if term.op in ("if_then_else", "Select") else term.args
    typed = [arg for arg in operands if arg.op != "const" or arg.dtype] or operands
    return max(map(dtype_of, typed), key=lambda dtype: ("float" in dtype, len(dtype), dtype[-2:]))


def compute(name: str, shape: Any, iterators: list[str], body: Callable[[list[Variable]], Any], line: int) -> Buffer:
    extents = shape_of(shape, line)
    names = iterators + [f"i{axis}" for axis in range(len(iterators), len(extents))]
    variables = [Variable(each, line) for each in names]
    axes = [Axis(each, "S", extent, as_term(each, line)) for each, extent in zip(variables, extents, strict=True)]
    value = body(variables)
    source = value.source if isinstance(value, Reduction) else as_term(value, line)
    buffer = Buffer(name, line, extents, dtype_of(source))
    target = Term("read", tuple(axis.binding for axis in axes), buffer, line=line)
    block = buffer.definition = Block(name, line, [], axes, body=[Store(target, source)])
    if isinstance(value, Reduction):
        block.axes += value.axes
        start = 0 if value.op == "+" else extreme(buffer.dtype, value.op == "min")
        block.init = [Store(target, converted(start, buffer.dtype, line))]
        block.body = [Store(target, apply(value.op, [target, source], line), value.where)]
    block.loops = [Loop(axis.variable, axis.extent) for axis in block.axes]
    return buffer


def create_prim_func(tensors: Any, line: int) -> Function:
    function = Function(line, tensors)

    def add(tensor: Any) -> None:
        if isinstance(tensor, Unknown):
            raise tensor.error("a tensor")
        block = tensor.definition if isinstance(tensor, Buffer) else None
        if block is not None and block not in function.blocks:
            store = block.body[0]
            for term in [*store.value.walk(), *(store.condition.walk() if store.condition else [])]:
                if term.op == "read" and term.value is not tensor:
                    add(term.value)
            function.blocks.append(block)

    for tensor in tensors if isinstance(tensors, list) else [tensors]:
        add(tensor)
    return function
