"""Restores lost indentation, where only one reading is valid."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from .notes import ReportError
from .signatures import STEP_CALL

MOST_READINGS = 64
KINDS = {
    "root": r"""with \w+\.s?block\(["']root""",
    "block": r"with \w+\.s?block\(",
    "init": r"with \w+\.init\(",
    "for": r"for\b",
    "if": r"(el)?if\b|else\b",
    "signature": r".*\.axis\.|\w+\.(reads|writes|where|s?block_attr)\(",
    "declaration": r"(.*= *)?\w+\.(func_attr|match_buffer|\w*alloc_buffer|var|int32|int64)\((\)|\D)|[\"']",
    "store": r"\w+\[.*\] *[-+*]?=",
    "let": r"\w+(: *[^=]+)? *= ",
}


@dataclass
class Line:
    number: int
    indent: str
    text: str
    node: ast.stmt

    @property
    def opens(self) -> bool:
        return self.text.endswith(":")

    @cached_property
    def kind(self) -> str:
        return next((kind for kind, form in KINDS.items() if re.match(form, self.text, re.DOTALL)), "other")

    @cached_property
    def binds(self) -> set[str]:
        return self.names(ast.Store)

    @cached_property
    def uses(self) -> set[str]:
        return self.names(ast.Load)

    @property
    def buffer(self) -> str:
        return self.text.partition("[")[0]

    def names(self, context: type) -> set[str]:
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name) and type(node.ctx) is context}


class Reading:
    """The body of a TVMScript function, with a depth for each of its first lines."""

    def __init__(self, lines: list[Line], depths: list[int]) -> None:
        self.lines = lines
        self.depths = depths

    def before(self, place: int) -> list[int]:
        """The lines around this one, and the simple statements before it in each of those. Innermost first."""
        found = []
        depth = self.depths[place]
        for earlier in reversed(range(place)):
            if self.depths[earlier] < depth or (self.depths[earlier] == depth and not self.lines[earlier].opens):
                found.append(earlier)
                depth = self.depths[earlier]
        return found

    def around(self, place: int) -> list[int]:
        return [earlier for earlier in self.before(place) if self.lines[earlier].opens]

    def last_line_fits(self, local_names: set[str]) -> bool:
        place = len(self.depths) - 1
        line = self.lines[place]
        visible = [self.lines[earlier] for earlier in self.before(place)]
        around = [earlier.kind for earlier in visible if earlier.opens and earlier.kind != "root"]
        if line.uses & local_names - {name for earlier in visible for name in earlier.binds}:
            return False
        if line.kind in ("for", "block"):
            in_root = self.depths[place] > 0 or all(other.kind != "root" for other in self.lines[:place])
            return "block" not in around and in_root
        if line.kind in ("signature", "init"):
            return around[:1] == ["block"]
        if line.kind in ("declaration", "root"):
            return (
                place == 0 or self.depths[place] == self.depths[place - 1] + self.lines[place - 1].opens or not around
            )
        if re.match(r"else|elif", line.text):
            siblings = [earlier for earlier in range(place) if self.depths[earlier] <= self.depths[place]]
            return self.lines[siblings[-1]].kind == "if" and self.depths[siblings[-1]] == self.depths[place]
        if "init" in around and line.kind == "store" and len(re.findall(rf"\b{line.buffer}\[", line.text)) > 1:
            return False
        return "block" in around

    def block_is_valid(self, place: int, end: int) -> bool:
        """Its init and its body write the same buffers, and a loop that it shares with earlier blocks drives it."""
        stores: dict[bool, list[str]] = {True: [], False: []}
        for inner in range(place + 1, end):
            if self.lines[inner].kind == "store":
                is_init = any(self.lines[outer].kind == "init" for outer in self.around(inner))
                stores[is_init].append(self.lines[inner].buffer)
        if not stores[False] or (stores[True] and sorted(stores[True]) != sorted(set(stores[False]))):
            return False
        used = {name for inner in range(place + 1, end) for name in self.lines[inner].uses}
        for outer in self.around(place):
            loop = self.lines[outer]
            if loop.kind == "for" and any(line.kind == "block" for line in self.lines[outer:place]):
                return bool(loop.binds & used)
            used -= loop.binds
        return True

    def closes_validly(self, end: int, depth: int) -> bool:
        """Whether the line at `end` can have this depth, as far as the blocks that it closes go."""
        closed = [outer for outer in self.around(end - 1) if self.depths[outer] >= depth] if end else []
        return all(self.block_is_valid(outer, end) for outer in closed if self.lines[outer].kind == "block")


def function_depths(lines: list[Line]) -> list[int]:
    local_names = {name for line in lines if line.kind != "declaration" for name in line.binds}
    local_names -= {name for line in lines if line.kind == "declaration" for name in line.binds}
    readings: list[list[int]] = [[]]
    for place, line in enumerate(lines):
        longer = []
        for depths in readings:
            deepest = depths[-1] + lines[place - 1].opens if depths else 0
            for depth in [deepest] if lines[place - 1].opens else range(deepest + 1):
                reading = Reading(lines, [*depths, depth])
                if reading.closes_validly(place, depth) and reading.last_line_fits(local_names):
                    longer.append(reading.depths)
        readings = longer[:MOST_READINGS]
        if not readings:
            raise ReportError(line.number, "the indentation is lost, and no depth for this line gives a valid block")
    readings = [depths for depths in readings if Reading(lines, depths).closes_validly(len(lines), 0)]
    if not readings:
        raise ReportError(lines[-1].number, "the indentation is lost, and the last block is not valid at any depth")
    for line, *depths in zip(lines, *readings, strict=True):
        if len(set(depths)) > 1:
            raise ambiguous(line)
    return readings[0]


def ambiguous(line: Line) -> ReportError:
    return ReportError(line.number, "the indentation is lost, and this line is valid at several depths; indent it")


def function_end(lines: list[Line], start: int) -> int:
    """A TVMScript function ends in a store, before the first line that TVMScript would not have."""
    end = start
    for place in range(start, len(lines)):
        line = lines[place]
        is_python = line.kind == "other" and not line.text.startswith("T.")
        if is_python or STEP_CALL.search(line.text) or re.search(r"\b(np|numpy|tvm|__name__)\b[. ]", line.text):
            break
        if line.kind == "store":
            end = place + 1
    if end == start:
        raise ReportError(lines[start - 1].number, "the indentation is lost, and this function stores nothing")
    return end


def reindented(lines: list[Line]) -> list[int]:
    """Outside TVMScript, a function lasts until it returns or is called, and any other body is one statement."""
    depths: list[int] = []
    owner = ""  # the open class or function
    headers: list[int] = []  # of the `for`, `if`, `with` and `try` statements since then
    while len(depths) < len(lines):
        place = len(depths)
        line, previous = lines[place], lines[place - 1]
        group = next((later for later in range(place, len(lines)) if not lines[later].text.startswith("@")), place)
        if re.match(r"(def|class) ", lines[group].text):
            is_script = any("prim_func" in decorator.text for decorator in lines[place:group])
            if not (is_script and owner == "class"):
                owner = ""
            depth = int(bool(owner))
            depths += [depth] * (group + 1 - place)
            headers = []
            if is_script:
                body = lines[group + 1 : function_end(lines, group + 1)]
                depths += [depth + 1 + inner for inner in function_depths(body)]
            else:
                owner = "class" if lines[group].text.startswith("class") else re.split(r"\W+", lines[group].text)[1]
        elif place and previous.opens:
            depths.append(depths[-1] + 1)
        elif re.match(r"(else|elif|except|finally)\b", line.text) and headers:
            depths[headers[-1] + 1 :] = [max(depth, depths[headers[-1]] + 1) for depth in depths[headers[-1] + 1 :]]
            depths.append(depths[headers[-1]])
        else:
            has_returned = previous.text.startswith("return") and depths[-1:] == [1]
            if owner == "class" or has_returned or owner in line.uses or "__name__" in line.uses:
                owner, headers = "", []
            if STEP_CALL.search(line.text) and any(lines[header].kind in ("for", "if") for header in headers):
                raise ambiguous(line)
            depths.append(int(bool(owner)))
        if line.opens and len(depths) == place + 1 and not re.match(r"def |class |if __name__", line.text):
            headers.append(place)
    return depths
