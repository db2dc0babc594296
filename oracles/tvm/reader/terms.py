"""A function as the report wrote it: buffers, loops, blocks and untyped expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .notes import Changes, ReportError


@dataclass(frozen=True)
class Unknown:
    """A value that only running the report would give. It is an error only where it is needed."""

    line: int
    text: str
    is_unbound: bool = False  # a name that the report never defines
    reason: str = ""

    def error(self, need: str) -> ReportError:
        return ReportError(
            self.line, self.reason or f"`{self.text}` is needed as {need}, and a case has no form for it"
        )


@dataclass(eq=False)
class Variable:
    name: str
    line: int
    dtype: str = "int32"


@dataclass(eq=False)
class Buffer:
    name: str
    line: int
    shape: list[Term]
    dtype: str
    definition: Block | None = None  # of a `te.compute`


@dataclass(frozen=True)
class Term:
    op: str  # "const", "var", "read", "cast", an operator, or the name of a function
    args: tuple[Term, ...] = ()
    value: Any = None  # the number, the Variable or the Buffer
    dtype: str = ""  # of a cast, or of a constant that has one
    line: int = field(default=0, compare=False)

    def walk(self) -> Iterator[Term]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def mentions(self, thing: Variable | Buffer) -> bool:
        return any(term.value is thing for term in self.walk())


@dataclass(eq=False)
class Loop:
    variable: Variable
    extent: Term
    kind: str = "serial"
    annotations: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Axis:
    variable: Variable
    kind: str  # "S", "R", or "O" for one that keeps its order
    extent: Term
    binding: Term


@dataclass
class Store:
    target: Term
    value: Term
    condition: Term | None = None


@dataclass(eq=False)
class Block:
    name: str
    line: int
    loops: list[Loop]
    axes: list[Axis] = field(default_factory=list)
    predicate: Term | None = None
    init: list[Store] = field(default_factory=list)
    body: list[Store] = field(default_factory=list)
    reads: list[Buffer] | None = None  # as declared
    outer: tuple[str, Loop] | None = None  # the block that is around this one alone, and the first loop inside that


@dataclass
class Function:
    line: int
    parameters: list[Buffer | Variable | Unknown] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    changes: Changes = field(default_factory=set)
    region_lines: list[int] = field(default_factory=list)  # where a block says that it reads a range


FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}


def as_term(value: Any, line: int) -> Term:
    if isinstance(value, Term):
        return value
    if isinstance(value, bool | int | float):
        return Term("const", value=value, line=line)
    if isinstance(value, Variable):
        return Term("var", value=value, line=line)
    if isinstance(value, Axis):
        return Term("var", value=value.variable, line=line)
    if isinstance(value, Unknown):
        raise value.error("a value")
    raise ReportError(line, "a number or an expression is due here")


def integer_in(value: Any) -> int | None:
    if isinstance(value, Term) and value.op == "const" and "float" not in value.dtype:
        value = value.value
    return int(value) if isinstance(value, int) else None


def as_integer(value: Any, line: int) -> int:
    number = integer_in(value)
    if number is not None:
        return number
    raise value.error("a constant") if isinstance(value, Unknown) else ReportError(line, "a constant is due here")


def apply(op: str, operands: list[Any], line: int) -> Term:
    """Folds integer constants, as TVMScript does."""
    args = tuple(as_term(operand, line) for operand in operands)
    numbers = [integer_in(arg) for arg in args]
    is_index = all(arg.dtype in ("", "int32", "int64") for arg in args)
    if op in FOLDS and len(args) == 2 and None not in numbers and is_index and (numbers[1] or op not in ("//", "%")):
        folded = FOLDS[op](numbers[0], numbers[1])
        if abs(folded) >= 2**64:
            raise ReportError(line, "the constant overflows")
        return Term("const", value=folded, dtype=args[0].dtype or args[1].dtype, line=line)
    return Term(op, args, line=line)


def bare(term: Term) -> Term:
    """An index without its casts, and with constants of no type, for comparing."""
    if term.op == "cast":
        return bare(term.args[0])
    return Term(term.op, tuple(bare(arg) for arg in term.args), term.value, line=term.line)


def linear(term: Term, scale: int = 1) -> dict[Term | None, int]:
    """A bare index as the factor of each of its parts. None stands for the constant."""
    if term.op == "const":
        return {None: term.value * scale} if term.value else {}
    if term.op == "*" and any(arg.op == "const" for arg in term.args):
        factor, other = term.args if term.args[0].op == "const" else term.args[::-1]
        return linear(other, scale * factor.value)
    if term.op not in ("+", "-"):
        return {term: scale}
    parts = linear(term.args[0], scale)
    for part, times in linear(term.args[1], scale if term.op == "+" else -scale).items():
        parts[part] = parts.get(part, 0) + times
    return {part: times for part, times in parts.items() if times}


def renamed(term: Term, new_terms: dict[Term, Term]) -> Term:
    return new_terms.get(term) or Term(
        term.op, tuple(renamed(arg, new_terms) for arg in term.args), term.value, term.dtype, term.line
    )
