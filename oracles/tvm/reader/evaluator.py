"""Follows Python expressions over constants and terms. It calls nothing that the report names."""

from __future__ import annotations

import ast
import operator
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .notes import ReportError
from .terms import FOLDS, Axis, Buffer, Term, Unknown, Variable, apply, as_term, integer_in

Scope = ChainMap[str, Any]

MOST_NODES = 2_000_000
LONGEST_LIST = 100_000
# fmt: off
SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "pow",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "==", ast.IsNot: "!=", ast.And: "and", ast.Or: "or",
}
ON_CONSTANTS: dict[str, Callable[[Any, Any], Any]] = {
    **FOLDS, "/": operator.truediv, "pow": operator.pow, "<<": operator.lshift, ">>": operator.rshift,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "and": lambda left, right: left and right, "or": lambda left, right: left or right,
}
# fmt: on


@dataclass
class Closure:
    node: ast.FunctionDef | ast.Lambda
    scope: Scope


@dataclass
class Library:
    """A dotted name that starts at something that the report imported, or never defined."""

    path: str


def is_symbolic(value: Any) -> bool:
    return isinstance(value, Term | Variable | Axis)


def is_modest(op: str, left: Any, right: Any) -> bool:
    """Whether Python gives the result at once."""
    if isinstance(left, str | list) or isinstance(right, str | list):
        sizes = [len(side) if isinstance(side, str | list) else side for side in (left, right)]
        return op != "%" and (op not in ("*", "+") or sizes[0] * sizes[1] <= LONGEST_LIST)
    if op in ("pow", "<<", "*"):
        return bool(abs(left) < 2**128 and abs(right) < (2**128 if op == "*" else 128))
    return True


class Evaluator:
    """A tuple is a list here. A subclass says what a call and an attribute give."""

    def __init__(self) -> None:
        self.nodes = 0
        self.line = 1  # the last one followed

    def call(self, node: ast.Call, scope: Scope) -> Any:
        raise NotImplementedError

    def attribute(self, owner: Any, node: ast.Attribute) -> Any:
        raise NotImplementedError

    def spend(self, line: int) -> None:
        self.nodes += 1
        self.line = line
        if self.nodes > MOST_NODES:
            raise ReportError(line, f"following the report takes more than {MOST_NODES} operations")

    def unknown(self, node: ast.expr, *causes: Any) -> Unknown:
        for cause in causes:
            if isinstance(cause, Unknown):
                return Unknown(cause.line, cause.text, reason=cause.reason)
        return Unknown(node.lineno, f"{ast.unparse(node.func if isinstance(node, ast.Call) else node):.60}")

    def value(self, node: ast.expr, scope: Scope) -> Any:
        """Like `reference`, where a library's name is of no use."""
        found = self.reference(node, scope)
        if isinstance(found, Library):
            return Unknown(node.lineno, found.path, is_unbound=isinstance(node, ast.Name))
        return found

    def reference(self, node: ast.expr, scope: Scope) -> Any:
        self.spend(node.lineno)
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return scope.get(name, Library(name))
            case ast.Attribute():
                owner = self.reference(node.value, scope)
                return (
                    Library(f"{owner.path}.{node.attr}") if isinstance(owner, Library) else self.attribute(owner, node)
                )
            case ast.Call():
                return self.call(node, scope)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return self.values(items, scope)
            case ast.Dict(keys=keys, values=values):
                pairs = [
                    (key and self.value(key, scope), self.value(item, scope))
                    for key, item in zip(keys, values, strict=True)
                ]
                return {key: item for key, item in pairs if isinstance(key, str | int)}
            case ast.Lambda():
                return Closure(node, scope)
            case ast.BinOp():
                return self.combine(node, node.op, self.value(node.left, scope), self.value(node.right, scope))
            case ast.BoolOp():
                result, *rest = self.values(node.values, scope)
                for operand in rest:
                    result = self.combine(node, node.op, result, operand)
                return result
            case ast.Compare():
                sides = self.values([node.left, *node.comparators], scope)
                result, *rest = (self.combine(node, *link) for link in zip(node.ops, sides, sides[1:], strict=False))
                for link in rest:
                    result = self.combine(node, ast.And(), result, link)
                return result
            case ast.UnaryOp():
                return self.unary(node, self.value(node.operand, scope))
            case ast.IfExp():
                test = self.value(node.test, scope)
                if is_symbolic(test):
                    return apply("if_then_else", [test, *self.values([node.body, node.orelse], scope)], node.lineno)
                return test if isinstance(test, Unknown) else self.value(node.body if test else node.orelse, scope)
            case ast.Subscript():
                return self.subscript(node, self.value(node.value, scope), self.value(node.slice, scope))
            case ast.Slice():
                return slice(*(part and self.value(part, scope) for part in (node.lower, node.upper, node.step)))
            case ast.ListComp(generators=[each]) | ast.GeneratorExp(generators=[each]):
                return self.comprehension(node, each, scope.new_child())
            case ast.JoinedStr():
                parts = [
                    self.value(getattr(part, "value", part) if isinstance(part, ast.FormattedValue) else part, scope)
                    for part in node.values
                ]
                if all(isinstance(part, str | int) for part in parts):
                    return "".join(map(str, parts))[:LONGEST_LIST]
        return self.unknown(node)

    def values(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            item = self.value(node.value if isinstance(node, ast.Starred) else node, scope)
            items += item[:LONGEST_LIST] if isinstance(node, ast.Starred) and isinstance(item, list) else [item]
        return items

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp, each: ast.comprehension, scope: Scope) -> Any:
        items = self.value(each.iter, scope)
        if not isinstance(items, list):
            return self.unknown(node, items)
        results = []
        for item in items:
            self.assign(each.target, item, scope)
            tests = self.values(each.ifs, scope)
            if any(isinstance(test, Unknown) for test in tests):
                return self.unknown(node, *tests)
            if all(tests):
                results.append(self.value(node.elt, scope))
        return results

    def combine(self, node: ast.expr, op: ast.AST, left: Any, right: Any) -> Any:
        symbol = SYMBOLS.get(type(op))
        if symbol is not None and not isinstance(left, Unknown) and not isinstance(right, Unknown):
            with suppress(ReportError, KeyError, TypeError, ArithmeticError, ValueError):
                if is_symbolic(left) or is_symbolic(right):
                    return apply(symbol, [left, right], node.lineno)
                if is_modest(symbol, left, right):
                    return ON_CONSTANTS[symbol](left, right)
        return self.unknown(node, left, right)

    def unary(self, node: ast.UnaryOp, operand: Any) -> Any:
        if isinstance(node.op, ast.Not) and not isinstance(operand, Unknown):
            return apply("not", [operand], node.lineno) if is_symbolic(operand) else not operand
        if isinstance(node.op, ast.USub):
            return self.combine(node, ast.Mult(), operand, -1)
        return operand if isinstance(node.op, ast.UAdd) else self.unknown(node, operand)

    def subscript(self, node: ast.expr, owner: Any, key: Any) -> Any:
        keys = key if isinstance(key, list) else [key]
        if isinstance(owner, Term) and owner.op == "read":
            owner, keys = owner.value, [*owner.args, *keys]
        with suppress(ReportError, LookupError, TypeError, ValueError):
            if isinstance(owner, Buffer):
                return Term("read", tuple(as_term(index, node.lineno) for index in keys), owner, line=node.lineno)
            if isinstance(owner, list | dict | str):
                return owner[key if integer_in(key) is None else integer_in(key)]  # type: ignore[index]
        return self.unknown(node, owner, *keys)

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            parts = [part.value if isinstance(part, ast.Starred) else part for part in target.elts]
            star = next((place for place, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
            if not isinstance(value, list):
                value = [self.unknown(target, value)] * len(parts)
            elif star is not None and len(value) >= len(parts) - 1:
                end = len(value) - (len(parts) - 1 - star)
                value = [*value[:star], value[star:end], *value[end:]]
            if len(value) != len(parts):
                raise ReportError(target.lineno, f"{len(parts)} names stand for {len(value)} values")
            for part, item in zip(parts, value, strict=True):
                self.assign(part, item, scope)
