"""What the functions of TVMScript and of `te` give, by the last part of their names."""

import math
import re
from typing import Any

from .terms import Term, Variable, apply, as_term

DTYPE = re.compile(r"(u?int|b?float)\d+|bool")
# fmt: off
OPERATORS = {
    "floordiv": "//", "FloorDiv": "//", "indexdiv": "//", "floormod": "%", "FloorMod": "%", "indexmod": "%",
    "Add": "+", "add": "+", "Sub": "-", "subtract": "-", "Mul": "*", "multiply": "*", "Div": "/", "div": "/",
    "Mod": "truncmod", "min": "min", "Min": "min", "max": "max", "Max": "max", "abs": "abs", "fabs": "abs",
    "EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">=",
    "And": "and", "all": "and", "Or": "or", "any": "or", "Not": "not", "power": "pow",
    "shift_left": "<<", "shift_right": ">>", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
}
ZERO_AT_ZERO = {"sqrt", "tanh", "erf", "sin", "sinh", "tan", "asin", "asinh", "atan", "atanh", "log1p"}
NOT_ZERO_AT_ZERO = {"exp", "exp2", "exp10", "sigmoid", "cos", "cosh", "acos", "acosh", "rsqrt", "log", "log2", "log10"}
ROUNDING = {"floor", "ceil", "trunc", "round", "nearbyint"}
OTHERS = {"if_then_else", "Select", "truncdiv", "truncmod", "pow"}
# fmt: on


def converted(value: Any, dtype: str, line: int) -> Term:
    if isinstance(value, str):
        value = float(value)
    if isinstance(value, int | float):
        return Term("const", value=float(value) if "float" in dtype else int(value), dtype=dtype, line=line)
    return Term("cast", (as_term(value, line),), dtype=dtype, line=line)


def extreme(dtype: str, is_highest: bool) -> float:
    if "float" in dtype:
        return math.inf if is_highest else -math.inf
    bits = int(re.sub(r"\D", "", dtype) or 1)
    if dtype.startswith("int"):
        return (1 << bits - 1) - 1 if is_highest else -(1 << bits - 1)
    return (1 << bits) - 1 if is_highest else 0


def intrinsic(name: str, args: list[Any], keywords: dict[str, Any], line: int) -> Any:
    """None for a function that is not known. Raises ReportError, ValueError or IndexError for bad arguments."""
    dtypes = [arg for arg in [*args, keywords.get("dtype")] if isinstance(arg, str) and DTYPE.fullmatch(arg)]
    operands = [arg for arg in args if not any(arg is dtype for dtype in dtypes)]
    operands += [keywords["value"]] if "value" in keywords else []
    if DTYPE.fullmatch(name):
        return converted(operands[0], name, line) if operands else Variable("n", line, name)
    if name in ("var", "size_var", "Var", "SizeVar", "dynamic"):
        return Variable(str(keywords.get("name", [*operands, "n"][0])), line, [*dtypes, "int32"][0])
    if name in ("Cast", "cast", "astype", "IntImm", "FloatImm", "const"):
        return converted(operands[0], dtypes[0], line) if dtypes or name != "const" else operands[0]
    if name in ("min_value", "max_value", "infinity"):
        return converted(extreme(dtypes[0], name != "min_value"), dtypes[0], line)
    if name in ("likely", "meta_var", "bind", "Bind", "convert"):
        return operands[0]
    if name == "ceildiv":
        return apply("//", [apply("+", [operands[0], apply("-", [operands[1], 1], line)], line), operands[1]], line)
    if name not in OPERATORS.keys() | ZERO_AT_ZERO | NOT_ZERO_AT_ZERO | ROUNDING | OTHERS:
        return None
    op = OPERATORS.get(name, name)
    if op in ("and", "or"):
        while len(operands) > 1:
            operands[:2] = [apply(op, operands[:2], line)]
        return operands[0]
    is_unary = op in {"abs", "not", *ZERO_AT_ZERO, *NOT_ZERO_AT_ZERO, *ROUNDING}
    if len(operands) != (1 if is_unary else 3 if op in ("if_then_else", "Select") else 2):
        raise ValueError(name)
    return apply(op, operands, line)
