"""Turns a function's blocks into a case's declarations and stages."""

import copy
import re
from dataclasses import dataclass, field

from .data import Data
from .expressions import Writer
from .fitting import shrink_to_fit, with_one_iterator_per_dimension
from .notes import Changes, Names, ReportError
from .terms import (
    Axis,
    Block,
    Buffer,
    Function,
    Store,
    Term,
    Variable,
    apply,
    as_term,
    bare,
    linear,
    renamed,
)

REDUCERS = {"+": "sum", "*": "prod", "max": "maxof", "min": "minof"}
LARGEST_FLOAT16 = 65504


@dataclass
class Stage:
    name: str
    block: Block
    iterators: dict[Axis, str]  # in the order of the stage's loops
    init: Block | None = None  # a block of its own that the stage has absorbed


@dataclass
class Program:
    lines: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    tensors: dict[Buffer, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)  # by name, "input" or "output"
    options: dict[str, str] = field(default_factory=dict)
    names: Names = field(default_factory=Names)


def terms_in(block: Block) -> list[Term]:
    roots = [part for store in block.init + block.body for part in (store.target, store.value, store.condition) if part]
    return [term for root in roots + [axis.extent for axis in block.axes] for term in root.walk()]


def reducer_in(store: Store) -> tuple[str, Term] | None:
    """The operator and the term of `own = own + term`."""
    value, own = store.value, store.target
    if value.op not in ("-", *REDUCERS) or (store.condition and store.condition.mentions(own.value)):
        return None
    for running, term in [value.args] if value.op == "-" else [value.args, value.args[::-1]]:
        if term.mentions(own.value):
            continue
        op, term = ("+", apply("*", [term, -1], term.line)) if value.op == "-" else (value.op, term)
        if running == own:
            return op, term
        if (inner := reducer_in(Store(own, running))) and inner[0] == op:
            return op, apply(op, [inner[1], term], term.line)
    return None


def is_identity(op: str, start: Term) -> bool:
    if start.op != "const":
        return False
    if op in ("+", "*"):
        return bool(start.value == (op == "*"))
    return isinstance(start.value, float) and start.value * (1 if op == "min" else -1) >= LARGEST_FLOAT16


class ProgramWriter:
    def __init__(self, function: Function, data: Data | None, changes: Changes) -> None:
        if not function.blocks:
            raise ReportError(function.line, "the function has no block")
        self.function, self.data, self.changes = function, data, changes
        self.program = Program()
        self.writer = Writer(changes, is_exact=data is not None)
        self.shapes: dict[Buffer, list[Term]] = {}  # of the tensors that a stage defines
        self.definitions: list[str] = []
        self.terms = [term for block in function.blocks for term in terms_in(block)]
        used = [*function.parameters, *(term.value for term in self.terms)]
        self.buffers = list(dict.fromkeys(each for each in used if isinstance(each, Buffer)))
        changes |= function.changes
        if data is None:
            changes |= {(line, "the block's regions are those that TVM infers") for line in function.region_lines}
        shrink_to_fit(self.buffers, function.blocks, changes)
        for block in function.blocks:
            with_one_iterator_per_dimension(block, changes)

        self.declare_sizes()
        for buffer in self.buffers:
            self.name_tensor(buffer)
        blocks = list(function.blocks)
        while blocks:
            block = blocks.pop(0)
            if blocks and (whole := self.with_init(blocks[0], block)):
                blocks.pop(0)
                self.add_stage(whole, block)
            else:
                self.add_stage(block)
        self.program.lines += [self.declaration(buffer) for buffer in self.buffers] + self.definitions
        if self.writer.has_select:
            self.program.options["tvm.choice"] = "select"

    def name_tensor(self, buffer: Buffer) -> None:
        self.writer.names[buffer] = self.program.tensors[buffer] = self.program.names.claim(buffer.name)

    def declare_sizes(self) -> None:
        extents = [extent for buffer in self.buffers for extent in buffer.shape]
        extents += [axis.extent for block in self.function.blocks for axis in block.axes]
        terms = [term for extent in extents for term in extent.walk()]
        if any((term.value if term.op == "var" else term).dtype == "int64" for term in terms):
            self.program.options["tvm.index"] = "i64"
        iterators = {each.variable for block in self.function.blocks for each in (*block.axes, *block.loops)}  # type: ignore[attr-defined]
        mentioned = [*self.function.parameters, *(term.value for term in terms + self.terms)]
        sizes = dict.fromkeys(each for each in mentioned if isinstance(each, Variable) and each not in iterators)
        columns = list(dict.fromkeys(map(tuple, self.data.sizes))) if self.data else []
        for place, size in enumerate(sizes):
            values = [column[place] for column in columns if place < len(column)]
            if not values:
                values = [13 + place, 32]
                self.changes.add((size.line, f"the run-time size `{size.name}` takes the values {values}"))
            self.writer.names[size] = self.program.names.claim(size.name)
            self.program.lines.append(f"size {self.writer.names[size]} = {str(values)[1:-1]}  # line {size.line}")

    def declaration(self, buffer: Buffer) -> str:
        name, is_parameter = self.program.tensors[buffer], buffer in self.function.parameters
        has_output = any(each in self.function.parameters for each in self.shapes)
        role = "input" if buffer not in self.shapes else "output" if is_parameter else "temp"
        if not has_output and buffer is list(self.shapes)[-1]:
            role = "output"
        if role != "temp":
            self.program.parameters[name] = role
            if not is_parameter:
                self.changes.add((buffer.line, f"`{name}` is an {role}"))
        shape = ", ".join(map(self.writer.index, self.shapes.get(buffer, buffer.shape)))
        data = self.input_data(buffer) if role == "input" else ""
        return f"{role} {name}: {self.writer.type_of(buffer.dtype, buffer.line)}[{shape}]{data}  # line {buffer.line}"

    def input_data(self, buffer: Buffer) -> str:
        if self.data is not None:
            return self.data.declared(buffer, self.buffers.index(buffer))
        for term in self.terms if "int" in buffer.dtype else []:
            is_index = term.op == "read" and any(index.mentions(buffer) for index in term.args)
            if is_index or (term.op in ("/", "//", "%", "truncdiv", "truncmod") and term.args[1].mentions(buffer)):
                values = "0..1" if is_index else "1..9"
                self.changes.add(
                    (term.line, f"`{buffer.name}` holds {values}, since it {'indexes' if is_index else 'divides'}")
                )
                return f" in {values}"
        return " in 0..1" if buffer.dtype == "bool" else ""

    def with_init(self, block: Block, first: Block) -> Block | None:
        """The two blocks as one, if `first` only gives `block` its starting value."""
        if block.init or len(block.body) != 1 or len(first.body) != 1 or first.init or first.body[0].condition:
            return None
        start, update = first.body[0], block.body[0]
        buffer = update.target.value
        reduces = any(axis.kind == "R" for axis in block.axes) and reducer_in(update)
        if start.target.value is not buffer or buffer in self.shapes or start.value.mentions(buffer):
            return None
        if not (reduces or first.name == f"{block.name}_start") or any(
            index.op != "var" for index in start.target.args
        ):
            return None
        whole = copy.copy(block)
        whole.init = [
            Store(update.target, renamed(start.value, dict(zip(start.target.args, update.target.args, strict=False))))
        ]
        return whole

    def add_stage(self, block: Block, init: Block | None = None) -> None:
        if not block.body:
            raise ReportError(block.line, "the block stores nothing")
        store = block.body[0]
        if any((other.target.args, other.condition) != (store.target.args, store.condition) for other in block.body):
            raise ReportError(block.line, "a case has no form for a block that stores to several places")
        buffers = [each.target.value for each in block.body]
        if (
            not block.init
            and buffers[0] not in self.shapes
            and any(each.value.mentions(own) for each in block.body for own in buffers)
        ):
            block = self.with_earlier_values(block)

        by_variable = {as_term(axis.variable, 0): axis for axis in block.axes if axis.kind == "S"}
        indexing = [by_variable.get(bare(index)) for index in store.target.args]
        spatial = list(dict.fromkeys(axis for axis in indexing if axis))
        iterators = self.name_iterators(spatial + [axis for axis in block.axes if axis not in spatial])
        others = ", ".join(
            f"{name} < {self.writer.index(axis.extent)}" for axis, name in iterators.items() if axis not in spatial
        )
        name = self.program.tensors[buffers[0]]
        targets = ", ".join(self.writer.write(each.target, False).text for each in block.body)
        if buffers[0] in self.shapes and not block.init:
            name = self.program.names.claim(block.name)
            text = self.update(block, spatial, f"update {name}: {targets} = {self.values(block)}", others)
        else:
            if indexing != spatial:
                raise ReportError(
                    block.line,
                    f"a case has no form for a block that defines `{name}` at other places than its iterators",
                )
            self.define(block, [axis.extent for axis in spatial])
            text = f"{targets} = {self.accumulation(block, others) if block.init else self.plain(block, others)}"
        self.definitions.append(f"{text}  # line {block.line}")
        self.program.stages.append(Stage(name, block, iterators, init))
        for axis in block.axes:
            del self.writer.names[axis.variable]

    def with_earlier_values(self, block: Block) -> Block:
        """A case has no tensor that is both read and written, so an added input holds what this one starts with."""
        store = block.body[0]
        buffer = store.target.value
        earlier = Buffer(f"{buffer.name}_before", block.line, buffer.shape, buffer.dtype)
        self.buffers.append(earlier)
        self.name_tensor(earlier)
        self.changes.add((block.line, f"`{buffer.name}` starts from an added input"))
        block = copy.copy(block)
        start = Term("read", store.target.args, earlier, line=block.line)
        if any(axis.kind != "S" for axis in block.axes):
            block.init = [Store(store.target, start)]
        else:
            block.body = [
                Store(each.target, renamed(each.value, {store.target: start}), each.condition) for each in block.body
            ]
        return block

    def name_iterators(self, axes: list[Axis]) -> dict[Axis, str]:
        """An iterator takes the name of the loop that drives it alone."""
        names = Names(*self.program.names.taken)
        for axis in axes:
            own = (
                axis.binding.value.name
                if axis.binding.op == "var"
                else re.sub(r"^v_?(?=[a-z])", "", axis.variable.name)
            )
            self.writer.names[axis.variable] = names.claim(own)
        return {axis: self.writer.names[axis.variable] for axis in axes}

    def define(self, block: Block, extents: list[Term]) -> None:
        for buffer in (store.target.value for store in block.body):
            if buffer in self.shapes:
                raise ReportError(block.line, f"a case has no form for a second reduction into `{buffer.name}`")
            self.shapes[buffer] = extents
            if [linear(bare(each)) for each in buffer.shape] != [linear(bare(each)) for each in extents]:
                self.changes.add((block.line, f"`{buffer.name}` has the shape of what this block writes"))

    def value(self, store: Store, term: Term) -> str:
        buffer = store.target.value
        return self.writer.to(term, self.writer.type_of(buffer.dtype, buffer.line))

    def values(self, block: Block) -> str:
        return ", ".join(self.value(store, store.value) for store in block.body)

    def where(self, store: Store) -> str:
        return f" where {self.writer.to(store.condition, 'bool')}" if store.condition else ""

    def plain(self, block: Block, others: str) -> str:
        if others or block.body[0].condition:
            raise ReportError(block.line, "a case has no form for a block that writes an element twice or never")
        return self.values(block)

    def update(self, block: Block, spatial: list[Axis], text: str, others: str) -> str:
        store = block.body[0]
        for axis in spatial:
            whole = self.shapes[store.target.value][
                [bare(index).value for index in store.target.args].index(axis.variable)
            ]
            if linear(bare(whole)) != linear(bare(axis.extent)):
                raise ReportError(block.line, "a case has no form for a block that rewrites a part of a buffer")
        if any(axis.kind != "O" for axis in block.axes if axis not in spatial):
            self.changes.add((block.line, "the iterators that do not index the result are scan axes"))
        return f"{text}{f' for {others}' if others else ''}{self.where(store)}"

    def accumulation(self, block: Block, others: str) -> str:
        store, start = block.body[0], block.init[0]
        if len(block.body) > 1 or len(block.init) > 1 or start.target != store.target or start.condition:
            raise ReportError(block.line, "a case has no form for a reduction of several values")
        if store.condition:
            self.program.options["tvm.where"] = "branch"
        reducer = reducer_in(store) if all(axis.kind != "O" for axis in block.axes) else None
        if reducer is None:
            if any(axis.kind == "R" for axis in block.axes):
                self.changes.add((block.line, "no reducer fits, so this is a fold over scan axes"))
            self.writer.accumulator = store.target
            text = f"fold({others}) {self.value(store, store.value)}{self.where(store)}"
            self.writer.accumulator = None
        else:
            text = f"{REDUCERS[reducer[0]]}({others}) {self.value(store, reducer[1])}{self.where(store)}"
            if is_identity(reducer[0], start.value):
                if reducer[0] in ("min", "max") and abs(start.value.value) < 3.4e38:
                    self.changes.add((start.value.line, f"the type's limit stands in for {start.value.value:g}"))
                return text
        return f"{text} from {self.value(store, start.value)}"
