"""Has the worker apply each step in TVM, and shows the blocks, loops and buffers that result. See ../mirror.h."""

import json
import re
import select
import subprocess
from dataclasses import dataclass
from typing import Any

from .notes import ReportError

PATIENCE_SECONDS = 30


class TvmFails(Exception):
    """The step is one that TVM does not survive, so no later one matters."""


@dataclass
class LoopView:
    key: str
    extent: int | None
    names: dict[str, str]  # by stage


@dataclass
class RegionView:
    key: str  # of its buffer
    hint: str
    shape: list[int | None]
    axes: list[int]  # the block's iterators that it depends on
    tensor: str | None


@dataclass
class BlockView:
    key: str
    hint: str
    parent: str
    stage: str | None
    extents: list[int | None]
    loops: list[LoopView]
    reads: list[RegionView]
    writes: list[RegionView]


def view_of(block: dict[str, Any], names: dict[str, Any]) -> BlockView:
    block["loops"] = [LoopView(**loop, names=dict(names.get(loop["key"], []))) for loop in block["loops"]]
    for side in ("reads", "writes"):
        block[side] = [RegionView(**region, tensor=names.get(region["key"])) for region in block[side]]
    return BlockView(**block, stage=names.get(block["key"]))


class Mirror:
    def __init__(self, command: list[str], hints: dict[str, str]) -> None:
        self.worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.hints = hints
        self.blocks: list[BlockView] = []

    def apply(self, lines: list[str]) -> tuple[str, str] | None:
        """Takes a case with only its next step, if any. Returns the rule and the message of a refusal."""
        assert self.worker.stdin and self.worker.stdout
        print(json.dumps({"case": "\n".join(lines), "blocks": self.hints}), file=self.worker.stdin, flush=True)
        if not select.select([self.worker.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise TvmFails("it hangs")
        reply = json.loads(self.worker.stdout.readline() or '{"failure": "it dies"}')
        if "failure" in reply:
            raise TvmFails(reply["failure"])
        if "error" in reply:
            origin = re.search(r"# line (\d+)$", lines[reply["line"] - 1]) if reply["line"] else None
            raise ReportError(
                int(origin[1]) if origin else 0, f"{'a case cannot state this: ' if origin else ''}{reply['error']}"
            )
        self.blocks = [view_of(block, reply["names"]) for block in reply["blocks"]]
        return (reply["rule"], reply["message"]) if "rule" in reply else None
