"""The case as it grows, one step at a time."""

from .mirror import BlockView, Mirror, TvmFails
from .notes import Changes, Names, ReportError
from .program import Program

# The first choice of each option, which a case need not state.
DEFAULTS = ("keep", "last", "unset", "global", "default")
PRAGMAS = ("auto_unroll_max_step", "unroll_explicit", "loop_partition_hint")


class Draft:
    def __init__(self, program: Program, changes: Changes, command: list[str]) -> None:
        self.program, self.changes = program, changes
        self.options = dict(program.options)
        self.steps: list[str] = []
        self.line = 0  # of the report, for what is added next
        self.loop_names = Names(
            *program.names.taken, *(name for stage in program.stages for name in stage.iterators.values())
        )
        self.mirror = Mirror(command, {stage.name: stage.block.name for stage in program.stages})
        self.has_failed = False
        try:
            self.mirror.apply(self.lines([]))
        except TvmFails as failure:
            self.has_failed = True
            changes.add(
                (program.stages[0].block.line, f"this TVM fails on the function, so it has no steps: {failure}")
            )

    def lines(self, steps: list[str]) -> list[str]:
        options = [f"option {name} = {value}" for name, value in self.options.items() if value not in DEFAULTS]
        return [*self.program.lines, *options, "schedule:", *steps]

    def note(self, message: str) -> None:
        self.changes.add((self.line, message))

    def error(self, message: str) -> ReportError:
        return ReportError(self.line, message)

    def choose(self, option: str, value: str) -> None:
        """An option holds for the whole case, so its first use decides."""
        if self.options.setdefault(option, value) != value:
            self.note(f"{option} is `{self.options[option]}` here too, as in an earlier call, and not `{value}`")

    def add(self, stage: str, name: str, *args: object) -> bool:
        """Whether TVM takes the step. It stays in the case either way. Raises TvmFails."""
        self.steps.append(f"{stage}.{name}({', '.join(map(str, args))})  # line {self.line}")
        refusal = self.mirror.apply(self.lines(self.steps[-1:]))
        if refusal is None:
            return True
        rule, message = refusal
        if rule.startswith("skip."):
            raise self.error(f"a case has no form for this call: {message}")
        self.note(f"{'a replay skips' if rule.startswith('caller.') else 'this TVM refuses'} the step: {message:.160}")
        return False

    def block_of(self, stage: str) -> BlockView:
        for block in self.mirror.blocks:
            if block.stage == stage:
                return block
        raise self.error(f"an earlier call has removed the block of `{stage}`, or TVM did not make it")

    def split(self, stage: str, loop: str, factors: list[int | None], tail: str = "") -> list[str]:
        """Two-way splits, from the outside in. None stands for the rest of the extent."""
        if len(factors) == 1:
            return [loop]
        names = [self.loop_names.claim(f"{loop}_{part}") for part in range(len(factors))]
        for place, factor in enumerate(factors[:-1]):
            rest = names[-1] if place == len(factors) - 2 else self.loop_names.claim(f"{names[place]}_rest")
            inner = 1
            for later in factors[place + 1 :]:
                inner *= later or 0
            if None in factors[place + 1 :]:
                self.add(stage, "tvm.split", loop, names[place], rest, factor)
            else:
                self.add(stage, "split", loop, names[place], rest, inner, *([f"tail={tail}"] if tail else []))
            loop = rest
        return names

    def fuse(self, stage: str, loops: list[str]) -> str:
        fused = loops[0]
        for inner in loops[1:]:
            outer, fused = fused, self.loop_names.claim("fused")
            self.add(stage, "fuse", outer, inner, fused)
        return fused

    def annotate(self, stage: str, loop: str, key: object, value: int | None) -> None:
        pragma = str(key).removeprefix("pragma_")
        if pragma in PRAGMAS and value is not None:
            self.add(stage, "tvm.annotate", loop, pragma, value)
        else:
            self.note(f"the annotation `{key}` is left out")
