"""Finds the Python in a block of a report, and undoes what a mail program did to it."""

import ast
import keyword
import re
import textwrap
import warnings

from .indentation import Line, reindented
from .notes import ReportError

LOG_START = re.compile(r"^\s*(Traceback \(most recent|[\w.]*Error: )", re.MULTILINE)
STRING_OR_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|#.*""")
CODE_MARK = re.compile(r"\w\.\w+\(|\w\[|=")
LONGEST_STATEMENT = 200

# A header parses only with a body, and some only after another clause.
CLAUSES = {"elif": "if _: pass\n", "else": "if _: pass\n", "except": "try: pass\n", "finally": "try: pass\n"}


def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def statement_in(text: str) -> ast.stmt | None:
    if text.startswith("@"):
        text += "\ndef _(): pass"
    elif text.endswith(":"):
        word = re.split(r"\W", text)[0]
        text = CLAUSES.get(word, "") + text + " pass" + ("\nfinally: pass" if word == "try" else "")
    module = parsed(text)
    return module.body[0] if module and module.body else None


def is_prose(text: str) -> bool:
    plain = [word.isalpha() and not keyword.iskeyword(word) for word in text.split()]
    return any(all(plain[start : start + 3]) for start in range(len(plain) - 2)) and '"""' not in text


def logical_lines(text: str, first: int) -> list[Line]:
    """One for each statement, however it was wrapped. Prose is left out."""
    raw = text.split("\n")
    rows = [STRING_OR_COMMENT.sub(r"\1", row).strip().removesuffix("\\") for row in raw]
    lines = []
    start = 0
    while start < len(rows):
        end = start + 1
        if rows[start] and (statement_in(rows[start]) or not is_prose(rows[start])):
            for end in range(start + 1, min(start + LONGEST_STATEMENT, len(rows)) + 1):
                joined = " \\\n".join(rows[start:end])
                goes_on = end < len(rows) and re.match(r"([-+*/%=<>]+|and|or) [\w(]", rows[end])
                if not goes_on and (node := statement_in(joined)):
                    lines.append(Line(first + start, re.split(r"\S", raw[start])[0], joined, node))
                    break
            else:
                if CODE_MARK.search(rows[start]):
                    raise ReportError(first + start, "this is not Python")
                end = start + 1
        start = end
    return lines


def assembled(lines: list[Line], indents: list[str]) -> ast.Module | None:
    text = ""
    rows = 1
    for line, indent in zip(lines, indents, strict=True):
        text += "\n" * (line.number - rows) + indent + line.text
        rows = line.number + line.text.count("\n")
    return parsed(textwrap.dedent(text))


def python_in(text: str, first: int) -> ast.Module:
    """The nodes have the report's line numbers."""
    if module := parsed("\n" * (first - 1) + textwrap.dedent(text)):
        return module
    lines = logical_lines(re.sub(r"(?m)^ *(>>>|\.\.\.) ", "", LOG_START.split(text)[0]), first)
    module = assembled(lines, [line.indent for line in lines])
    module = module or assembled(lines, [" " * depth for depth in reindented(lines)])
    if module is None:
        raise ReportError(first, "no indentation makes this Python")
    return module
