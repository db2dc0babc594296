"""The sizes and inputs that an exported script holds."""

import math
from dataclasses import dataclass
from typing import Any

from .notes import ReportError
from .terms import Buffer, integer_in


def nested(values: list[Any], shape: list[int]) -> Any:
    if not shape:
        return values[0]
    step = len(values) // shape[0]
    return [nested(values[row * step : (row + 1) * step], shape[1:]) for row in range(shape[0])]


@dataclass
class Data:
    line: int
    sizes: list[list[int]]  # by run
    inputs: list[list[Any]]  # by run, each as a flat list
    ranges: dict[str, list[int]]

    def declared(self, buffer: Buffer, place: int) -> str:
        """What follows the shape in the declaration of this input."""
        if buffer.name in self.ranges:
            return " in {}..{}".format(*self.ranges[buffer.name])
        if any(place >= len(inputs) for inputs in self.inputs):
            raise ReportError(self.line, f"a run has no values for `{buffer.name}`")
        first, *others = (inputs[place] for inputs in self.inputs)
        shape = [integer_in(extent) or 0 for extent in buffer.shape]
        if not all(shape) or any(other != first for other in others):
            return ""
        if not is_list_of(int | float, first) or len(first) != math.prod(shape):
            raise ReportError(self.line, f"the values of `{buffer.name}` are not {math.prod(shape)} numbers")
        return f" = {nested(first, shape)}"


def is_list_of(kind: Any, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def checked_data(runs: Any, ranges: Any, line: int) -> Data:
    """From the script's RUNS and RANGES, which its user may have edited."""
    has_runs = runs and is_list_of(list, runs) and all(len(run) >= 2 for run in runs)
    if not has_runs or not all(is_list_of(int, run[0]) and isinstance(run[1], list) for run in runs):
        raise ReportError(line, "each of RUNS needs a list of sizes and a list of inputs")
    if not isinstance(ranges, dict) or not all(
        is_list_of(int | float, ends) and len(ends) == 2 for ends in ranges.values()
    ):
        raise ReportError(line, "each of the RANGES above needs its two ends")
    return Data(line, [run[0] for run in runs], [run[1] for run in runs], ranges)
