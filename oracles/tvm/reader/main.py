"""The reader's side of oracles/import/reader.h. The arguments after the first start the mirror."""

import ast
import json
import sys
from typing import Any

from .notes import Changes, ReportError
from .script import Script
from .settings import options_in
from .signatures import STEP_CALL
from .source import python_in


def statements_in(blocks: list[dict[str, Any]], changes: Changes) -> list[ast.stmt]:
    statements: list[ast.stmt] = []
    has_function = False
    for block in blocks:
        defines = "prim_func" in block["text"]
        try:
            statements += python_in(block["text"], block["line"]).body
            has_function |= defines
        except ReportError as error:
            if STEP_CALL.search(block["text"]) or (defines and not has_function):
                raise
            if defines:
                changes.add((error.line, f"this block of code is left out: {error}"))
    return statements


def read(report: dict[str, Any], mirror_command: list[str]) -> dict[str, Any]:
    changes: Changes = set()
    script = Script(statements_in(report["blocks"], changes), report["line"], mirror_command)
    try:
        session = script.follow()
        session.options.update(options_in(script.nodes_in_order, changes))
        text = session.text()
    except RecursionError:
        raise ReportError(script.line, "an expression is nested too deeply") from None
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        # A report can put any value anywhere. The libFuzzer entry looks for these words.
        raise ReportError(script.line, f"the reader did not expect what this line gives: {error}") from None
    finally:
        for each in script.sessions:
            each.close()
    changes |= script.changes | session.changes
    return {"case": text, "changes": [{"line": line, "message": message} for line, message in changes]}


def main() -> None:
    report = json.load(sys.stdin)
    try:
        reply = read(report, sys.argv[2:])
    except ReportError as error:
        reply = {"error": str(error), "line": error.line}
    except RecursionError:
        reply = {"error": "an expression is nested too deeply", "line": report["blocks"][0]["line"]}
    print(json.dumps(reply))
