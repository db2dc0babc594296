"""One `Schedule` of the report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .calls import Calls
from .data import Data
from .draft import Draft
from .evaluator import Closure
from .mirror import TvmFails
from .notes import Changes, ReportError
from .program import ProgramWriter
from .signatures import IDLE, QUERIES, STEPS, bound
from .terms import Function, Unknown

# By name, the functions of a module. Each is read only if it is scheduled.
Module = dict[str, Callable[[], Function]]


@dataclass(eq=False)
class Session:
    line: int
    module: Module
    mirror_command: list[str]
    data: Data | None
    invoke: Callable[[Closure, list[Any]], Any]
    options: dict[str, str] = field(default_factory=dict)
    changes: Changes = field(default_factory=set)
    function_name: Any = None
    has_steps: bool = False

    @cached_property
    def draft(self) -> Draft:
        name = self.function_name or (next(iter(self.module)) if len(self.module) == 1 else "main")
        if not isinstance(name, str) or name not in self.module:
            raise ReportError(self.line, f"the module has no function `{name}`")
        program = ProgramWriter(self.module[name](), self.data, self.changes).program
        return Draft(program, self.changes, self.mirror_command)

    @cached_property
    def calls(self) -> Calls:
        try:
            return Calls(self.draft, self.invoke)
        except TvmFails as failure:
            raise self.draft.error(f"TVM fails on the steps that give this function its loops: {failure}") from None

    def call(self, method: str, args: list[Any], keywords: dict[str, Any], line: int) -> Any:
        if method in IDLE:
            return Unknown(line, method)
        if method not in QUERIES and method not in STEPS:
            raise ReportError(line, f"a case has no form for `{method}`")
        values = bound(method, {**QUERIES, **STEPS}[method], args, keywords, line)
        if method in ("work_on", "get_block", "get_sblock") and values[-1] not in (None, self.function_name):
            if "draft" in vars(self) and len(self.module) > 1:
                raise ReportError(line, "a case has one function only")
            self.function_name = values[-1] if len(self.module) > 1 else None
        if method == "work_on":
            return None
        if self.draft.has_failed:
            if method not in QUERIES:
                self.changes.add((line, "the call is left out, since TVM never gets this far"))
            return Unknown(line, method)
        calls = self.calls
        self.draft.line = line
        self.has_steps |= method in STEPS
        try:
            return calls.make(method, values)
        except TvmFails as failure:
            self.draft.has_failed = True
            self.draft.note(f"this TVM fails here: {failure}")
            return Unknown(line, method)

    def close(self) -> None:
        if "draft" in vars(self):
            self.draft.mirror.worker.kill()

    def text(self) -> str:
        draft = self.draft if self.draft.has_failed else self.calls.draft
        draft.options.update(self.options)
        return "\n".join(draft.lines(draft.steps)) + "\n"
