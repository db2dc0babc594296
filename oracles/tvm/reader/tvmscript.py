"""Reads the statements of a `prim_func`."""

import ast
from typing import Any

from .evaluator import Evaluator, Scope
from .notes import ReportError
from .signatures import bound
from .terms import Axis, Block, Buffer, Function, Loop, Store, Term, Unknown, Variable, apply, as_term, integer_in

LOOPS = {"range": "serial", "serial": "serial", "parallel": "parallel", "vectorized": "vectorize", "unroll": "unroll"}
AXES = {"S": "S", "spatial": "S", "R": "R", "reduce": "R", "scan": "O", "opaque": "O"}
LAYOUT_HINTS = ("align", "offset_factor", "layout")


def called(node: ast.expr | None) -> str:
    """The last part of the name that this calls or subscripts."""
    node = node.func if isinstance(node, ast.Call) else node.value if isinstance(node, ast.Subscript) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def is_block_nest(node: ast.stmt) -> bool:
    while isinstance(node, ast.For):
        node = node.body[0]
    return isinstance(node, ast.With) and called(node.items[0].context_expr) in ("block", "sblock")


def no_form(node: ast.stmt | ast.expr, what: str = "") -> ReportError:
    text = ast.unparse(node).partition("\n")[0]
    return ReportError(node.lineno, f"a case has no form for {what or f'`{text:.60}`'}")


class FunctionReader:
    def __init__(self, evaluator: Evaluator, node: ast.FunctionDef, scope: Scope) -> None:
        self.evaluator = evaluator
        self.function = Function(node.lineno)
        self.scope = scope.new_child()
        self.loops: list[Loop] = []
        self.block: Block | None = None
        self.stores: list[Store] = []
        self.condition: Term | None = None
        self.declare_sizes(node)
        for parameter in node.args.args:
            self.declare_parameter(parameter)
        self.read(node.body)

    def value(self, node: ast.expr) -> Any:
        return self.evaluator.value(node, self.scope)

    def term(self, node: ast.expr) -> Term:
        term = as_term(self.value(node), node.lineno)
        for store in self.stores:
            name = store.target.value.name
            if any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node)):
                raise no_form(node, f"a block that touches `{name}` again after it has stored to it")
        return term

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        keywords = {keyword.arg or "": self.value(keyword.value) for keyword in node.keywords}
        return self.evaluator.values(node.args, self.scope), keywords

    def declare_sizes(self, node: ast.FunctionDef) -> None:
        """The shapes of the parameters can use the variables that the body declares."""
        for parameter in node.args.args:
            if called(parameter.annotation) in ("int32", "int64"):
                self.scope[parameter.arg] = Variable(parameter.arg, parameter.lineno, called(parameter.annotation))
        for statement in node.body:
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call | ast.Tuple):
                target, value = statement.targets[0], self.value(statement.value)
                pairs = (
                    zip(target.elts, value, strict=False)
                    if isinstance(target, ast.Tuple) and isinstance(value, list)
                    else [(target, value)]
                )
                for name, variable in pairs:
                    if isinstance(name, ast.Name) and isinstance(variable, Variable):
                        variable.name = name.id
                        self.scope[name.id] = variable

    def declare_parameter(self, parameter: ast.arg) -> None:
        annotation = parameter.annotation
        if called(annotation) in ("Buffer", "Tensor") and isinstance(annotation, ast.Call | ast.Subscript):
            args, keywords = (
                self.arguments(annotation) if isinstance(annotation, ast.Call) else (self.value(annotation.slice), {})
            )
            self.scope[parameter.arg] = self.buffer(parameter.arg, annotation, args, keywords)
        elif "float" in called(annotation):
            scalar = Buffer(parameter.arg, parameter.lineno, [], called(annotation))
            self.function.changes.add((parameter.lineno, f"a tensor of rank 0 stands in for `{scalar.name}`"))
            self.scope[parameter.arg] = Term("read", value=scalar, line=parameter.lineno)
            return self.function.parameters.append(scalar)
        elif parameter.arg not in self.scope.maps[0]:
            self.scope[parameter.arg] = Unknown(parameter.lineno, parameter.arg)
        self.function.parameters.append(self.scope[parameter.arg])

    def extent(self, value: Any, line: int) -> Term:
        """A string is an expression over sizes, which it may declare."""
        if isinstance(value, str):
            try:
                text = ast.parse(value, mode="eval").body
            except SyntaxError:
                raise ReportError(line, f"`{value:.40}` is no extent") from None
            for name in ast.walk(text):
                if isinstance(name, ast.Name) and name.id not in self.scope and name.id != "T":
                    self.scope[name.id] = Variable(name.id, line, "int64")
            value = self.value(ast.increment_lineno(text, line - 1))
        return as_term(value, line)

    def buffer(self, name: str, node: ast.expr, args: Any, keywords: dict[str, Any]) -> Buffer:
        if (scope := keywords.pop("scope", "global")) != "global":
            self.function.changes.add((node.lineno, f"`{name}` is global, and not in the scope {scope}"))
        for hint in (*LAYOUT_HINTS, *(["elem_offset"] if integer_in(keywords.get("elem_offset")) == 0 else [])):
            keywords.pop(hint, None)
        if not isinstance(args, list) or keywords.keys() - {"shape", "dtype"}:
            raise no_form(node, "a buffer with strides, an offset or another's data")
        shape, dtype = bound(called(node), "shape dtype='float32'", args, keywords, node.lineno)
        if not isinstance(dtype, str):
            raise no_form(node, "a type that is not known before the report runs")
        extents = shape if isinstance(shape, list) else [shape]
        return Buffer(name, node.lineno, [self.extent(extent, node.lineno) for extent in extents], dtype)

    def read(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            self.evaluator.spend(node.lineno)
            match node:
                case ast.For(iter=ast.Call() as call, orelse=[]):
                    self.read_loops(node, call)
                case ast.With(items=[ast.withitem(context_expr=ast.Call() as call)]):
                    self.read_frame(node, call)
                case ast.If():
                    self.read_branches(node)
                case ast.Assign(targets=[ast.Subscript() as target]):
                    self.store(node, self.term(target), self.term(node.value))
                case ast.AugAssign(target=ast.Subscript() as target):
                    self.store(
                        node,
                        self.term(target),
                        self.term(ast.copy_location(ast.BinOp(target, node.op, node.value), node)),
                    )
                case (
                    ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    self.read_definition(target, value)
                case ast.Expr(value=ast.Call() as call):
                    self.read_declaration(call)
                case ast.Expr(value=ast.Constant()) | ast.Pass():
                    pass
                case _:
                    raise no_form(node)

    def read_loops(self, node: ast.For, call: ast.Call) -> None:
        name = called(call)
        args, keywords = self.arguments(call)
        annotations = keywords.pop("annotations", None) or {}
        if self.block is not None:
            raise no_form(node, "a loop in a block that also stores")
        if name == "thread_binding":
            raise no_form(node, "GPU threads")
        if name in LOOPS and len(args) == 2 and integer_in(args[0]) == 0:
            args = args[1:]
        targets = node.target.elts if isinstance(node.target, ast.Tuple | ast.List) else [node.target]
        if name not in ("grid", *LOOPS) or keywords or len(args) != len(targets) or not isinstance(annotations, dict):
            raise no_form(node)
        outside = self.scope, list(self.loops)
        self.scope = self.scope.new_child()
        for target, extent in zip(targets, args, strict=True):
            variable = self.scope[called(target)] = Variable(called(target), node.lineno)
            self.loops.append(Loop(variable, as_term(extent, node.lineno), LOOPS.get(name, "serial"), annotations))
        self.read(node.body)
        self.scope, self.loops = outside

    def read_frame(self, node: ast.With, call: ast.Call) -> None:
        args, keywords = self.arguments(call)
        name = [*args, keywords.get("name", "")][0]
        if called(call) == "init" and self.block is not None:
            self.stores = self.block.init
            self.read(node.body)
            self.stores = self.block.body
        elif called(call) not in ("block", "sblock") or not isinstance(name, str):
            raise no_form(node)
        elif self.block is not None:
            raise no_form(node, "a block in another that also stores")
        elif name == "root" and not self.loops:
            self.read(node.body)
        elif inner := [place for place, each in enumerate(node.body) if is_block_nest(each)]:
            self.read_outer_block(node, name, inner[0])
        else:
            self.block = Block(name, node.lineno, list(self.loops))
            self.function.blocks.append(self.block)
            self.scope, self.stores = self.scope.new_child(), self.block.body
            self.read(node.body)
            self.scope, self.stores, self.block = self.scope.parents, [], None

    def read_outer_block(self, node: ast.With, name: str, first_inner: int) -> None:
        """Its iterators stand for their bindings."""
        outer = self.block = Block(name, node.lineno, self.loops)
        self.scope = self.scope.new_child()
        self.read(node.body[:first_inner])
        self.block = None
        if outer.predicate or outer.init or self.stores:
            raise no_form(node, "a block that has other blocks inside it, and a predicate or stores")
        self.scope.update({axis.variable.name: axis.binding for axis in outer.axes})
        count = len(self.function.blocks)
        self.read(node.body[first_inner:])
        self.scope = self.scope.parents
        inner = self.function.blocks[count:]
        if len(inner) == 1 and inner[0].outer is None and len(inner[0].loops) > len(self.loops):
            inner[0].outer = name, inner[0].loops[len(self.loops)]
        else:
            self.function.changes.add((node.lineno, "this block is left out, and what it holds is kept"))

    def read_branches(self, node: ast.If) -> None:
        test = self.value(node.test)
        if isinstance(test, bool):
            return self.read(node.body if test else node.orelse)
        if self.block is None:
            raise no_form(node, "a condition around a block")
        condition, outer, stores = self.term(node.test), self.condition, self.stores
        arms: list[list[Store]] = [[], []]
        for arm, body in zip(arms, (node.body, node.orelse), strict=True):
            self.stores = arm
            if not node.orelse:
                self.condition = apply("and", [outer, condition], node.lineno) if outer else condition
            self.read(body)
        self.stores, self.condition = stores, outer
        places = [[(store.target, store.condition) for store in arm] for arm in arms]
        if stores or (node.orelse and places[0] != places[1]):
            raise no_form(node, "branches that store to different places")
        for chosen, otherwise in zip(*arms, strict=False):
            chosen.value = apply("if_then_else", [condition, chosen.value, otherwise.value], node.lineno)
            self.function.changes.add((node.lineno, "the two branches are one store of a choice"))
        stores += arms[0]

    def store(self, node: ast.stmt, target: Term, value: Term) -> None:
        if self.block is None:
            raise no_form(node, "a store outside a block, which no schedule can reach")
        if target.op != "read":
            raise no_form(node)
        self.stores.append(Store(target, value, self.condition))

    def read_definition(self, target: ast.expr, node: ast.expr) -> None:
        name = called(node) if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Call) and ".axis." in ast.unparse(node.func):
            self.read_axes(target, node)
        elif isinstance(node, ast.Call) and name.endswith(("alloc_buffer", "match_buffer")):
            if self.block is not None:
                raise no_form(node, "a buffer that a block allocates or matches")
            args, keywords = self.arguments(node)
            buffer = self.buffer(called(target), node, args[name == "match_buffer" :], keywords)
            self.scope[buffer.name] = buffer
            if name == "match_buffer":
                self.function.parameters = [buffer if each is args[0] else each for each in self.function.parameters]
        elif self.block is not None:
            self.evaluator.assign(target, self.term(node), self.scope)
        else:
            value = self.value(node)
            if not all(isinstance(part, Variable) for part in (value if isinstance(value, list) else [value])):
                self.evaluator.assign(target, value, self.scope)

    def read_axes(self, target: ast.expr, node: ast.Call) -> None:
        if self.block is None or called(node) not in ("remap", *AXES):
            raise no_form(node)
        args, keywords = self.arguments(node)
        keywords.pop("dtype", None)
        first, second = bound(
            called(node), "kinds bindings" if called(node) == "remap" else "dom binding", args, keywords, node.lineno
        )
        names = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        if called(node) == "remap":
            if isinstance(second, list):
                second = [each.value if isinstance(each, Term) else each for each in second]
            extents = {loop.variable: loop.extent for loop in self.loops}
            fits = isinstance(first, str) and isinstance(second, list) and len(first) == len(second) == len(names)
            if (
                not fits
                or not all(isinstance(each, Variable) and each in extents for each in second)
                or set(first) - {"S", "R"}
            ):
                raise no_form(node)
            parts = [(kind, extents[variable], variable) for kind, variable in zip(first, second, strict=True)]
        else:
            if isinstance(first, list) and (len(first) != 2 or integer_in(first[0]) != 0):
                raise no_form(node, "an iterator that does not start at 0")
            parts = [(AXES[called(node)], as_term(first[1] if isinstance(first, list) else first, node.lineno), second)]
        for name, (kind, extent, binding) in zip(names, parts, strict=False):
            axis = Axis(Variable(called(name), node.lineno), kind, extent, as_term(binding, node.lineno))
            self.block.axes.append(axis)
            self.scope[called(name)] = axis.variable

    def read_declaration(self, node: ast.Call) -> None:
        name = called(node)
        if name == "where" and self.block is not None and len(node.args) == 1:
            self.block.predicate = self.term(node.args[0])
        elif name == "reads" and self.block is not None:
            regions = [part for arg in node.args for part in (arg.elts if isinstance(arg, ast.List) else [arg])]
            self.block.reads = [self.scope.get(called(region)) for region in regions]  # type: ignore[misc]
            if any(isinstance(part, ast.Slice) for part in ast.walk(node)):
                self.function.region_lines.append(node.lineno)
        elif name in ("block_attr", "sblock_attr"):
            self.function.changes.add((node.lineno, "the block's annotations are left out"))
        elif name not in ("reads", "writes", "func_attr", "func_name") and ast.unparse(node) != "T.evaluate(0)":
            raise no_form(node)
