"""Finds what the case calls the block, loop or buffer that a report's variable stands for."""

from dataclasses import dataclass
from typing import Any

from .draft import Draft
from .mirror import BlockView, LoopView, RegionView
from .terms import Unknown, as_integer


@dataclass
class BlockHandle:
    stage: str | None
    hint: str = ""


@dataclass
class LoopHandle:
    names: dict[str, str]  # by stage
    key: str = ""  # for a loop that a later step hands to another stage


def handles_of(blocks: list[BlockView]) -> list[BlockHandle]:
    return [BlockHandle(block.stage, block.hint) for block in blocks]


def feeds(producer: BlockView, consumer: BlockView) -> bool:
    written = {region.key for region in producer.writes}
    return producer.parent == consumer.parent and any(
        region.key in written for region in consumer.reads + consumer.writes
    )


class Handles:
    def __init__(self, draft: Draft, made: dict[str, str]) -> None:
        self.draft = draft
        self.by_report_name = {
            **{stage.block.name: stage.name for stage in draft.program.stages if stage.init},
            **made,
        }
        # A report counts the reads of a block in the order that it declared them in, and TVM's own may be another.
        self.read_orders: dict[str, list[int | None]] = {}
        for stage in draft.program.stages:
            inferred = [region.tensor for region in draft.block_of(stage.name).reads]
            declared = [draft.program.tensors.get(buffer) for buffer in stage.block.reads or []]
            if declared and declared != inferred:
                self.read_orders[stage.name] = [inferred.index(name) if name in inferred else None for name in declared]

    def wrong(self, value: Any, need: str) -> Exception:
        return value.error(need) if isinstance(value, Unknown) else self.draft.error(f"{need} is due here")

    def block(self, value: Any) -> BlockView:
        if isinstance(value, str):
            is_known = any(block.hint == value for block in self.draft.mirror.blocks)
            value = BlockHandle(None if is_known else self.by_report_name.get(value), value)
        if not isinstance(value, BlockHandle):
            raise self.wrong(value, "a block")
        if value.stage is not None:
            return self.draft.block_of(value.stage)
        found = [block for block in self.draft.mirror.blocks if block.hint == value.hint]
        if len(found) != 1:
            raise self.draft.error(f"the function has {len(found)} blocks named `{value.hint}` here")
        return found[0]

    def stage(self, value: Any) -> str:
        block = self.block(value)
        return block.stage or self.name_padded_copy(block) or self.nameless(f"the block `{block.hint}`")

    def nameless(self, what: str) -> str:
        raise self.draft.error(f"a case has no name for {what}")

    def name_padded_copy(self, copy: BlockView) -> str | None:
        """The blocks that `pad_einsum` adds become stages by a step of their own."""
        if len(copy.reads) != 1 or len(copy.writes) != 1:
            return None
        for other in self.draft.mirror.blocks:
            if other.stage is None or not any(
                step.startswith(f"{other.stage}.pad_einsum") for step in self.draft.steps
            ):
                continue
            if copy.writes[0].key in (region.key for region in other.reads) and copy.reads[0].tensor:
                name = self.draft.program.names.claim(copy.hint)
                self.draft.add(other.stage, "tvm.get_producers", copy.reads[0].tensor, name)
                return name
            if copy.reads[0].key in (region.key for region in other.writes):
                name = self.draft.program.names.claim(copy.hint)
                self.draft.add(other.stage, "tvm.get_consumers", name)
                return name
        return None

    def loop(self, value: Any) -> LoopView:
        if not isinstance(value, LoopHandle):
            raise self.wrong(value, "a loop")
        if (loop := self.view_of(value)) is None:
            raise self.draft.error("a case has no name for this loop, or an earlier call has removed it or was refused")
        return loop

    def view_of(self, handle: LoopHandle) -> LoopView | None:
        named = [loop for block in self.draft.mirror.blocks for loop in block.loops if loop.names]
        found = [loop for loop in named if loop.names.items() & handle.names.items()]
        return next(iter(found or [loop for loop in named if loop.key == handle.key]), None)

    def handle(self, stage: str, name: str) -> LoopHandle:
        loop = self.view_of(LoopHandle({stage: name}))
        return LoopHandle({stage: name}, loop.key if loop else "")

    def loops(self, values: list[Any], stage: str | None = None) -> tuple[str, list[str]]:
        """One stage that has all of these loops, and their names in it."""
        views = [self.loop(value) for value in values]
        for owner in [stage] if stage else [*values[0].names, *views[0].names]:
            if all(owner in view.names for view in views):
                return owner, [view.names[owner] for view in views]
        raise self.draft.error("a case has no form for a step on the loops of several stages")

    def region(self, stage: str, side: str, index: Any) -> RegionView:
        block = self.draft.block_of(stage)
        regions = block.writes if side == "write" else block.reads
        place: int | None = as_integer(index, self.draft.line)
        order = self.read_orders.get(stage, []) if side == "read" else []
        if place is not None and 0 <= place < len(order) and len(order) - order.count(None) == len(regions):
            place = order[place]
        if place is None or not 0 <= place < len(regions):
            raise self.draft.error(f"`{block.hint}` has no {side} number {index}")
        return regions[place]

    def buffer(self, stage: str, value: Any) -> RegionView:
        """From its name, or from a side and an index."""
        if isinstance(value, list) and len(value) == 2 and value[0] in ("read", "write"):
            return self.region(stage, *value)
        block = self.draft.block_of(stage)
        for region in block.reads + block.writes:
            if value in (region.hint, region.tensor):
                return region
        raise self.wrong(value, f"a buffer of `{block.hint}`")

    def tensor(self, region: RegionView) -> str:
        for block in self.draft.mirror.blocks if region.tensor is None else []:
            if block.stage is None and region.key in (each.key for each in block.reads + block.writes):
                return self.stage(BlockHandle(None, block.hint))
        return region.tensor or self.nameless(f"the buffer `{region.hint}`")
