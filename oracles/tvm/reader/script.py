"""Follows a report's Python far enough to find its function and the calls that schedule it."""

import ast
import functools
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from . import te
from .data import Data, checked_data
from .evaluator import LONGEST_LIST, Closure, Evaluator, Library, Scope, is_symbolic
from .intrinsics import intrinsic
from .mirror import LoopView
from .notes import Changes, ReportError
from .session import Module, Session
from .signatures import QUERIES, STEP_CALL, STEPS, bound
from .terms import Buffer, Function, Term, Unknown, integer_in
from .tvmscript import FunctionReader, called

DEEPEST_CALL = 20
# fmt: off
BUILT_INS: dict[str, Callable[..., Any]] = {
    "len": len, "int": int, "float": float, "min": min, "max": max, "abs": abs, "list": list, "tuple": list,
    "range": lambda *bounds: list(range(*bounds)[:LONGEST_LIST]), "reversed": lambda items: items[::-1],
    "zip": lambda *lists: [list(row) for row in zip(*lists, strict=False)],
    "enumerate": lambda items: [list(pair) for pair in enumerate(items)],
}
# fmt: on
SAME_MODULE = {"with_attr", "with_attrs", "from_expr", "IRModule", "ir_module", "reshape", "array", "from_func"}


@dataclass
class Scheduled:
    """The function that a schedule has made so far."""

    session: Session


class Return(Exception):
    def __init__(self, value: Any) -> None:
        self.value = value


def is_script(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and "prim_func" in map(called, node.decorator_list)


def spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


class Script(Evaluator):
    def __init__(self, body: list[ast.stmt], picked_line: int, mirror_command: list[str]) -> None:
        super().__init__()
        self.body, self.picked_line, self.mirror_command = body, picked_line, mirror_command
        self.nodes_in_order = sorted(
            (node for top in body for node in ast.walk(top) if isinstance(node, ast.stmt | ast.expr)),
            key=lambda node: node.lineno,
        )
        self.globals: Scope = ChainMap({"__name__": "__main__"})
        self.sessions: list[Session] = []
        self.changes: Changes = set()
        self.stack: list[ast.FunctionDef | ast.Lambda] = []
        self.visited: set[ast.AST] = set()
        self.doubt = 0  # the line of an enclosing condition or loop that only running the report would decide
        self.made: list[Module] = []  # by `te.create_prim_func`

    def follow(self) -> Session:
        """Runs the top level, and then, as a test runner would, the functions that nothing called."""
        self.run(self.body, self.globals)
        functions = [node for node in self.body if isinstance(node, ast.FunctionDef) and not is_script(node)]
        for node in sorted(functions, key=lambda node: not node.name.startswith(("test", "main"))):
            is_wanted = node.name.startswith("test") or STEP_CALL.search(ast.unparse(node)) or not self.sessions
            if node not in self.visited and is_wanted and not (self.picked_line and self.scheduled()):
                self.invoke(Closure(node, self.globals), [], self.test_arguments(node))
        if self.picked_line and not self.sessions:
            raise ReportError(self.picked_line, "no schedule starts on this line")
        if not self.sessions:
            self.changes.add((1, "the report has no schedule"))
        return (self.scheduled() or self.sessions or [self.open_session(1, self.first_module(1))])[0]

    def scheduled(self) -> list[Session]:
        return [session for session in self.sessions if session.has_steps]

    def test_arguments(self, node: ast.FunctionDef) -> dict[str, Any]:
        """The first of each parameter's values."""
        values = {each.arg: self.globals[each.arg] for each in node.args.args if each.arg in self.globals}
        for decorator in node.decorator_list:
            if isinstance(decorator, ast.Call) and called(decorator) == "parametrize":
                with suppress(ValueError, TypeError, AttributeError):
                    names, (row, *_) = self.values(decorator.args, self.globals)
                    names = names if isinstance(names, list) else names.replace(" ", "").split(",")
                    values.update(zip(names, row if len(names) > 1 else [row], strict=True))
        return values

    def script_module(self, nodes: list[ast.stmt], scope: Scope) -> Module:
        def read(node: ast.FunctionDef, known: Scope) -> Function:
            return FunctionReader(self, node, known).function

        scripts = [node for node in nodes if isinstance(node, ast.FunctionDef) and is_script(node)]
        return {node.name: functools.partial(read, node, scope) for node in scripts}

    def first_module(self, line: int) -> Module:
        scripts: list[ast.stmt] = [
            node for node in self.nodes_in_order if isinstance(node, ast.stmt) and is_script(node)
        ]
        if not scripts and not self.made:
            raise ReportError(line, "the report has no function to schedule")
        if len(scripts) + len(self.made) > 1:
            self.changes.add((line, "of the report's functions, the first is taken"))
        return self.made[0] if self.made else self.script_module(scripts[:1], self.globals)

    def open_session(self, line: int, module: Module) -> Session:
        self.sessions.append(Session(line, module, self.mirror_command, self.exported_data(), self.invoke))
        return self.sessions[-1]

    def exported_data(self) -> Data | None:
        runs, ranges = self.globals.get("RUNS"), self.globals.get("RANGES", {})
        is_ours = any(
            isinstance(node, ast.Constant) and "Written by Loopsmith" in str(node.value)
            for node in self.nodes_in_order[:2]
        )
        if not is_ours or runs is None:
            return None
        line = next((node.lineno for node in self.nodes_in_order if getattr(node, "id", "") == "RUNS"), 1)
        return checked_data(runs, ranges, line)

    def run(self, statements: list[ast.stmt], scope: Scope) -> None:
        for node in statements:
            self.spend(node.lineno)
            match node:
                case ast.FunctionDef():
                    scope[node.name] = self.script_module([node], scope) or Closure(node, scope)
                case ast.ClassDef():
                    scope[node.name] = self.script_module(node.body, scope) or Unknown(node.lineno, node.name)
                case ast.Assign() | ast.AnnAssign(value=ast.expr()) if node.value:
                    value = self.value(node.value, scope)
                    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                        self.assign(target, value, scope)
                case ast.AugAssign(target=ast.Name(id=name) as target):
                    scope[name] = self.combine(
                        target, node.op, self.value(target, scope), self.value(node.value, scope)
                    )
                case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(), attr="copy"))):
                    pass  # nothing keeps the copy
                case ast.Expr():
                    self.value(node.value, scope)
                case ast.Return():
                    if not self.doubt and self.stack:
                        raise Return(node.value and self.value(node.value, scope))
                case ast.With():
                    self.values([item.context_expr for item in node.items], scope)
                    self.run(node.body, scope)
                case ast.Try():
                    self.run(node.body + node.orelse + node.finalbody, scope)
                case ast.If() if not isinstance(test := self.value(node.test, scope), Unknown | Term):
                    self.run(node.body if test else node.orelse, scope)
                case ast.For():
                    self.run_loop(node, scope)
                case ast.If() | ast.While():
                    self.run_in_doubt(node, scope)

    def run_loop(self, node: ast.For, scope: Scope) -> None:
        items = self.value(node.iter, scope)
        if not isinstance(items, list) or any(isinstance(inner, ast.Break | ast.Continue) for inner in ast.walk(node)):
            self.assign(node.target, self.unknown(node.iter, items), scope)
            return self.run_in_doubt(node, scope)
        # A loop that fills arrays or times the kernel can be long, and cannot matter.
        for item in items if len(items) <= 1000 or STEP_CALL.search(ast.unparse(node)) else items[:1]:
            self.assign(node.target, item, scope)
            self.run(node.body, scope)

    def run_in_doubt(self, node: ast.If | ast.For | ast.While, scope: Scope) -> None:
        outer, self.doubt = self.doubt, node.lineno
        self.run(node.body + node.orelse, scope)
        self.doubt = outer

    def invoke(self, function: Closure, args: list[Any], keywords: dict[str, Any] | None = None) -> Any:
        node, parameters = function.node, function.node.args
        if len(self.stack) == DEEPEST_CALL:
            raise ReportError(node.lineno, f"calls are nested more than {DEEPEST_CALL} deep")
        names = [each.arg for each in parameters.args]
        scope = function.scope.new_child({name: Unknown(node.lineno, name, is_unbound=True) for name in names})
        scope.update(zip(names[::-1], self.values(parameters.defaults, function.scope)[::-1], strict=False))
        scope.update(zip(names, args, strict=False), **keywords or {})
        if parameters.vararg:
            scope[parameters.vararg.arg] = args[len(names) :]
        self.visited.add(node)
        self.stack.append(node)
        try:
            if isinstance(node, ast.Lambda):
                return self.value(node.body, scope)
            self.run(node.body, scope)
        except Return as result:
            return result.value
        finally:
            self.stack.pop()

    def attribute(self, owner: Any, node: ast.Attribute) -> Any:
        if isinstance(owner, Session) and node.attr == "mod":
            return {"main": Scheduled(owner)}
        if isinstance(owner, Buffer) and node.attr in ("shape", "dtype", "name"):
            return getattr(owner, node.attr)
        if isinstance(owner, LoopView) and node.attr == "extent" and owner.extent is not None:
            return owner.extent
        if isinstance(owner, dict) and node.attr in owner:
            return owner[node.attr]
        return integer_in(owner) if node.attr == "value" and integer_in(owner) else self.unknown(node, owner)

    def call(self, node: ast.Call, scope: Scope) -> Any:
        name = called(node)
        owner = self.reference(node.func.value, scope) if isinstance(node.func, ast.Attribute) else None
        function = Library(name) if owner is not None else self.reference(node.func, scope)
        args = self.values(node.args, scope)
        keywords = {keyword.arg or "**": self.value(keyword.value, scope) for keyword in node.keywords}
        if (
            isinstance(node.func, ast.Attribute)
            and isinstance(node.func.value, ast.Name)
            and name in {**STEPS, **QUERIES}
        ):
            owner = self.implied_session(owner, node.func.value, name, scope)
        if isinstance(owner, Session):
            return self.schedule_call(owner, node, args, keywords)
        if isinstance(function, Closure):
            return self.invoke(function, args, keywords)
        if isinstance(function, Buffer):
            return self.subscript(node, function, args)
        if name in ("Schedule", "_create_non_traced"):
            return self.new_schedule(node, [*args, keywords.get("mod")][0], keywords)
        if name == "append" and isinstance(owner, list):
            return owner.extend(args)
        if isinstance(function, Library):
            is_method = owner is not None and not isinstance(owner, Library)
            try:
                result = self.library_call(node, [owner] * is_method + args, keywords)
            except ReportError as error:
                return self.failed(node, error, [owner, *args])
            except (ValueError, TypeError, LookupError, ArithmeticError):
                result = None
            if result is not None:
                return result
        if any(isinstance(arg, Session) for arg in [*args, *keywords.values()]) and name not in (
            "print",
            "verify_trace_roundtrip",
        ):
            self.changes.add((node.lineno, f"whatever `{name}` does to the schedule is left out"))
        return self.unknown(node, owner, *(args if name in BUILT_INS else []))

    def failed(self, node: ast.Call, error: ReportError, args: list[Any]) -> Unknown:
        cause = next((arg for arg in args if isinstance(arg, Unknown)), None)
        return self.unknown(node, cause) if cause else Unknown(error.line, called(node), reason=str(error))

    def library_call(self, node: ast.Call, args: list[Any], keywords: dict[str, Any]) -> Any:
        name, line = called(node), node.lineno
        if isinstance(node.func, ast.Name) and name in BUILT_INS and not any(map(is_symbolic, args)):
            return None if keywords else BUILT_INS[name](*args)
        if name in SAME_MODULE:
            first = [*args, *keywords.values()][0]
            if name == "from_expr" and isinstance(first, dict) and len(first) == 1:
                return {"main": next(iter(first.values()))}
            return first if isinstance(first, dict | list | Closure | Scheduled) else None
        if name == "parameter":
            return [*args, *keywords.get("by_dict", {}).values()][0]
        if name == "placeholder":
            return te.placeholder(args, keywords, line)
        if name == "reduce_axis":
            return te.reduce_axis(args, keywords, line)
        if name in te.REDUCERS and (name == "sum" or "axis" in keywords):
            return te.reduction(name, args, keywords, line)
        if name == "compute":
            shape, body, label, *_ = bound(
                name, "shape fcompute name='compute' tag='' attrs=None", args, keywords, line
            )
            if not isinstance(body, Closure):
                return None
            iterators = [each.arg for each in body.node.args.args]
            return te.compute(str(label), shape, iterators, lambda variables: self.invoke(body, variables), line)
        if name == "create_prim_func":
            self.made.append({"main": functools.partial(te.create_prim_func, args[0], line)})
            return self.made[-1]
        is_numpy = ast.unparse(node.func).startswith(("np.", "numpy."))
        return None if is_numpy else intrinsic(name, args, keywords, line)

    def implied_session(self, owner: Any, variable: ast.Name, method: str, scope: Scope) -> Any:
        """A printed trace calls methods of a schedule that it never makes."""
        is_unbound = isinstance(owner, Library) or (isinstance(owner, Unknown) and owner.is_unbound)
        if not is_unbound or not (variable.id.startswith("sch") or method in ("get_block", "get_sblock")):
            return owner
        scope[variable.id] = self.new_schedule(variable, Unknown(variable.lineno, "", is_unbound=True), {})
        return scope[variable.id]

    def new_schedule(self, node: ast.expr, module: Any, keywords: dict[str, Any]) -> Any:
        line = node.lineno
        if self.picked_line and not any(spans(each, self.picked_line) for each in (node, *self.stack)):
            return self.unknown(node)
        if any(session.line == line for session in self.scheduled()):
            self.changes.add((line, "the report comes here several times, and the first is taken"))
            return self.unknown(node)
        if keywords.get("enable_check") is False:
            raise ReportError(
                line, "`enable_check=False` makes the result the caller's duty, so a case has no form for it"
            )
        if isinstance(module, Unknown) and module.is_unbound:
            module = self.first_module(line)
        if isinstance(module, dict):
            module = {
                name: next(iter(each.values())) if isinstance(each, dict) and each else each
                for name, each in module.items()
            }
        for each in module.values() if isinstance(module, dict) else [module]:
            if isinstance(each, Scheduled):
                return each.session
            if not isinstance(each, functools.partial):
                raise (
                    each.error("a function")
                    if isinstance(each, Unknown)
                    else ReportError(line, "a function is due here")
                )
        session = self.open_session(line, module if isinstance(module, dict) else {"main": module})
        if keywords.get("debug_mask") == "all":
            session.options["tvm.verify"] = "on"
        return session

    def schedule_call(self, session: Session, node: ast.Call, args: list[Any], keywords: dict[str, Any]) -> Any:
        if called(node) in STEPS:
            if self.doubt > session.line:
                raise ReportError(self.doubt, f"only running the report would tell how often line {node.lineno} runs")
            if any(other is not session for other in self.scheduled()):
                lines = [
                    each.lineno
                    for each in self.nodes_in_order
                    if isinstance(each, ast.Call) and called(each) == "Schedule"
                ]
                listed = ", ".join(map(str, lines[:12])) + ", ..." * (len(lines) > 12)
                raise ReportError(session.line, f"the report has several schedules. Pick one with --line: {listed}")
        return session.call(called(node), args, keywords, node.lineno)
