"""Writes terms in the case language, with their types, and with exact stand-ins for what is inexact."""

import math
from dataclasses import dataclass, field

from .intrinsics import NOT_ZERO_AT_ZERO, ROUNDING, ZERO_AT_ZERO
from .notes import Changes, ReportError
from .terms import Buffer, Term, Variable, bare, integer_in

# fmt: off
TYPES = {
    "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64", "uint8": "u8", "uint16": "u16", "uint32": "u32",
    "float32": "f32", "float64": "f64",
}
# fmt: on
STAND_INS = {"float16": "f32", "bfloat16": "f32", "uint64": "i64", "bool": "u8"}
# An operation converts its operands to the last of their types. The first two are literals with no type yet.
RANKS = ["int", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "float", "f32", "f64"]
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ZERO = Term("const", value=0)
LARGEST_FLOAT32 = 3.4028234663852886e38


@dataclass
class Typed:
    text: str
    type: str


@dataclass
class Writer:
    changes: Changes
    is_exact: bool  # the report's own data keeps its arithmetic exact, so nothing needs a stand-in
    names: dict[Variable | Buffer, str] = field(default_factory=dict)
    accumulator: Term | None = None
    has_select: bool = False

    def type_of(self, dtype: str, line: int) -> str:
        if dtype in STAND_INS:
            self.changes.add((line, f"{STAND_INS[dtype]} stands in for {dtype}"))
        elif dtype not in TYPES:
            raise ReportError(line, f"a case has no form for the type {dtype}")
        return {**TYPES, **STAND_INS}[dtype]

    def to(self, term: Term, wanted: str) -> str:
        return convert(self.write(term, False), wanted)

    def index(self, term: Term) -> str:
        return convert(self.write(term, True), "i32")

    def constant(self, term: Term) -> Typed:
        value = term.value
        if term.dtype == "bool" or isinstance(value, bool):
            return Typed("(0 == 0)" if value else "(0 == 1)", "bool")
        kind = self.type_of(term.dtype, term.line) if term.dtype else type(value).__name__
        if isinstance(value, float) and not (value.is_integer() or (self.is_exact and math.isfinite(value))):
            size = LARGEST_FLOAT32 if math.isinf(value) else max(2, math.ceil(abs(value))) if value == value else 0
            value = math.copysign(size, value)
            self.changes.add((term.line, f"{value:g} stands in for {term.value:g}"))
        if kind == "f32" and abs(value) > 3.4e38:
            value = math.copysign(LARGEST_FLOAT32, value)
        if kind in ("int", "float") or (kind in ("i32", "i64") and abs(value) < 2**31):
            return Typed(f"({value!r})", "float" if kind == "float" else "int")
        return Typed(f"{kind}({value!r})", kind)

    def write(self, term: Term, in_index: bool) -> Typed:
        """In an index, int64 is only the width of the iterators."""
        if term.op == "const":
            return self.constant(term)
        if term.op in ("var", "read") and term.value not in self.names:
            raise ReportError(term.line, f"`{term.value.name}` is not an iterator of this block, a size or a buffer")
        if term.op == "var":
            return Typed(self.names[term.value], "i32")
        if term.op == "read":
            text = f"{self.names[term.value]}[{', '.join(map(self.index, term.args))}]"
            kind = self.type_of(term.value.dtype, term.value.line)
            return Typed("acc" if term == self.accumulator else text, kind)
        if term.op == "cast":
            kind = "bool" if term.dtype == "bool" else self.type_of(term.dtype, term.line)
            kind = "i32" if in_index and kind == "i64" else kind
            operand = self.write(term.args[0], in_index)
            return Typed(
                f"{kind}({operand.text})" if operand.type == "int" and kind != "bool" else convert(operand, kind), kind
            )
        operands = [self.write(arg, in_index) for arg in term.args]
        if term.op in ("if_then_else", "Select"):
            return self.choice(term, *operands)
        is_logical = term.op in ("&", "|") and all(operand.type == "bool" for operand in operands)
        if is_logical or term.op in ("and", "or", "not"):
            conditions = [convert(operand, "bool") for operand in operands]
            word = {"&": "and", "|": "or"}.get(term.op, term.op)
            return Typed(f"(not {conditions[0]})" if word == "not" else f"({f' {word} '.join(conditions)})", "bool")
        kind = common_type(operands)
        text = self.arithmetic(term, kind.startswith("f"), *(convert(operand, kind) for operand in operands))
        return Typed(f"({text})", "bool" if term.op in COMPARISONS else kind)

    def choice(self, term: Term, condition: Typed, chosen: Typed, otherwise: Typed) -> Typed:
        if term.op == "Select":
            value = term.args[1]
            if [bare(arg) for arg in term.args[::2]] == [
                Term(">=", (bare(value), ZERO)),
                Term("-", (ZERO, bare(value))),
            ]:
                return Typed(f"abs({chosen.text})", chosen.type)
            self.has_select = True
            self.changes.add(
                (term.line, "each choice is a Select if its arms read whole tensors, and otherwise an `if`")
            )
        test = convert(condition, "bool")
        if chosen.type != "bool" or otherwise.type != "bool":
            kind = common_type([chosen, otherwise])
            return Typed(f"(if {test} then {convert(chosen, kind)} else {convert(otherwise, kind)})", kind)
        if integer_in(term.args[2]) == 0:
            return Typed(f"({test} and {chosen.text})", "bool")
        if integer_in(term.args[1]) == 1:
            return Typed(f"({test} or {otherwise.text})", "bool")
        return Typed(f"(({test} and {chosen.text}) or ((not {test}) and {otherwise.text}))", "bool")

    def arithmetic(self, term: Term, on_floats: bool, left: str, right: str = "") -> str:
        op, count = term.op, integer_in(term.args[-1])

        def stand_in(form: str, name: str = op) -> str:
            self.changes.add((term.line, f"`{form.format('x', 'y')}` stands in for {name}"))
            return form.format(left, right)

        if op in ("+", "-", "*", *COMPARISONS) or (op == "/" and on_floats and self.is_exact):
            return f"{left} {op} {right}"
        if op in ("min", "max", "abs"):
            return f"{op}({left}, {right})" if right else f"{op}({left})"
        if op in ("//", "%") and not on_floats:
            return f"{left} {op[0]} {right}"
        if op in ("/", "truncdiv", "truncmod") and not on_floats:
            return stand_in("{} % {}" if op == "truncmod" else "{} / {}", "a division that rounds to zero")
        if op in ("/", "//", "%", "truncdiv", "truncmod", "pow"):
            return stand_in("{} * {}", "a power" if op == "pow" else "a division of floats")
        if op in ZERO_AT_ZERO or op in NOT_ZERO_AT_ZERO or op in ROUNDING:
            return stand_in("{}" if op in ROUNDING else "abs({})" if op in ZERO_AT_ZERO else "abs({}) + 1")
        if op in ("<<", ">>") and count is not None and 0 <= count < 31:
            return f"{left} {'*' if op == '<<' else '/'} {1 << count}"
        if op == "&" and count is not None and count > 0 and count & (count + 1) == 0:
            return f"{left} % {count + 1}"
        return stand_in("min({}, {})" if op in ("&", ">>") else "max({}, {})", f"`{op}`")


def common_type(operands: list[Typed]) -> str:
    types = ["i32" if operand.type == "bool" else operand.type for operand in operands]
    kind = max(types, key=RANKS.index)
    return "f32" if kind == "float" and set(types) - {"int", "float"} else kind


def convert(value: Typed, wanted: str) -> str:
    if value.type == wanted:
        return value.text
    if wanted == "bool":
        return f"({value.text} != 0)"
    if value.type == "bool":
        return f"{wanted}(if {value.text} then 1 else 0)"
    takes_it = value.type == "int" or (value.type == "float" and wanted.startswith("f"))
    return value.text if takes_it else f"{wanted}({value.text})"
