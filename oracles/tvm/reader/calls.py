"""Each method of `Schedule` as steps. A method here takes the parameters that signatures.py lists for it."""

import math
from collections.abc import Callable
from typing import Any

from .draft import Draft
from .evaluator import Closure
from .handles import BlockHandle, Handles, LoopHandle, feeds, handles_of
from .index_maps import map_arguments
from .mirror import RegionView
from .nests import restore_loops
from .terms import Term, Variable, as_integer, as_term, integer_in

ROOT, INLINE = -1, -2  # the decisions of `sample_compute_location` that are no loop
PIPELINE_KEYS = ("software_pipeline_stage", "software_pipeline_order")
ALIASES = {
    "get_block": "get_sblock",
    "vectorize": "parallel",
    "unroll": "parallel",
    "reverse_compute_at": "compute_at",
    "reverse_compute_inline": "compute_inline",
    "decompose_padding": "decompose_reduction",
    "cache_write": "cache_read",
    "reindex_cache_write": "reindex_cache_read",
    "write_at": "read_at",
    "sample_partitioned_tile": "sample_perfect_tile",
    "get_consumers": "get_producers",
}


class Calls:
    def __init__(self, draft: Draft, invoke: Callable[[Closure, list[Any]], Any]) -> None:
        self.draft, self.invoke = draft, invoke
        self.find = Handles(draft, restore_loops(draft))
        self.method = ""
        self.pipelines: dict[tuple[str, str], dict[str, list[int]]] = {}  # the annotations so far, by stage and loop

    def make(self, method: str, values: list[Any]) -> Any:
        self.method = method
        return getattr(self, ALIASES.get(method, method))(*values)

    def integer(self, value: Any) -> int:
        return as_integer(value, self.draft.line)

    def integers(self, values: Any) -> list[int]:
        if not isinstance(values, list):
            raise self.find.wrong(values, "a list")
        return [self.integer(value) for value in values]

    def new_stage(self, wanted: str) -> str:
        return self.draft.program.names.claim(wanted)

    def unit_iterators(self, keep: Any) -> None:
        self.draft.choose("tvm.unit_iters", "keep" if self.integer(keep) else "drop")

    def scope_of(self, scope: Any) -> str:
        if scope not in ("global", "local"):
            self.draft.note(f"the scope `local` stands in for `{scope}`")
        return "global" if scope == "global" else "local"

    def forbid(self, flag: Any, name: str) -> None:
        if self.integer(flag):
            raise self.draft.error(f"`{name}` makes the result the caller's duty, so a case has no form for it")

    def get_sblock(self, name: Any, _function: Any) -> BlockHandle:
        return handles_of([self.find.block(name)])[0]

    def get_loops(self, block: Any) -> list[LoopHandle]:
        view = self.find.block(block)
        if view.stage is None and (stage := self.find.name_padded_copy(view)):
            view = self.draft.block_of(stage)
        return [LoopHandle(loop.names, loop.key) for loop in view.loops]

    def get_child_blocks(self, parent: Any) -> list[BlockHandle]:
        key = (self.find.loop if isinstance(parent, LoopHandle) else self.find.block)(parent).key
        blocks = self.draft.mirror.blocks
        return handles_of([each for each in blocks if key in (each.parent, *(loop.key for loop in each.loops))])

    def get_producers(self, block: Any) -> list[BlockHandle]:
        view, blocks = self.find.block(block), self.draft.mirror.blocks
        place = blocks.index(view)
        if self.method == "get_consumers":
            return handles_of([later for later in blocks[place + 1 :] if feeds(view, later)])
        return handles_of([earlier for earlier in blocks[:place] if feeds(earlier, view)])

    def get_output_blocks(self, scope: Any) -> list[BlockHandle]:
        key, outputs = self.find.block(scope).key, self.draft.program.parameters
        blocks = [each for each in self.draft.mirror.blocks if each.parent == key]
        return handles_of([each for each in blocks if any(region.tensor in outputs for region in each.writes)])

    def get(self, value: Any) -> Any:
        return self.find.loop(value) if isinstance(value, LoopHandle) else value

    def decided(self, decision: Any) -> Any:
        if decision is None:
            raise self.draft.error(f"`{self.method}` needs the `decision` that a printed trace has")
        return decision

    def sample_categorical(self, candidates: Any, _odds: Any, decision: Any) -> int:
        choices, place = self.integers(candidates), self.integer(self.decided(decision))
        if not 0 <= place < len(choices):
            raise self.draft.error("the decision is none of the candidates")
        return choices[place]

    def sample_perfect_tile(self, *values: Any) -> list[int]:
        return self.integers(self.decided(values[-1]))

    def sample_compute_location(self, block: Any, decision: Any) -> LoopHandle | int:
        """The decision is a place among the loops of the first consumer."""
        place = self.integer(self.decided(decision))
        if place in (ROOT, INLINE):
            return place
        self.method = "get_consumers"
        loops = [loop for consumer in self.get_producers(block)[:1] for loop in self.get_loops(consumer)]
        if not 0 <= place < len(loops):
            raise self.draft.error("the decision is none of the consumer's loops")
        return loops[place]

    def factors(self, values: Any) -> list[int | None]:
        if not isinstance(values, list) or not values or values.count(None) > 1:
            raise self.find.wrong(values, "a list of factors with at most one None")
        return [None if value is None else self.integer(value) for value in values]

    def split(self, loop: Any, values: Any, keep: Any, unguarded: Any) -> list[LoopHandle]:
        self.forbid(unguarded, "disable_predication")
        self.unit_iterators(keep)
        stage, (name,) = self.find.loops([loop])
        factors, extent, tail = self.factors(values), self.find.loop(loop).extent, ""
        if None not in factors and extent is not None:
            outer, inner = factors[0] or 0, math.prod(factor or 0 for factor in factors[1:])
            if outer * inner < extent and extent % (inner or 1):
                tail = "exact"
            elif not 0 <= outer * inner - extent < inner:
                self.draft.note(f"the outer factor is what covers {extent} iterations, and not {outer}")
        if len(factors) > 2:
            self.draft.note(f"{len(factors) - 1} two-way splits stand in for this one")
        return [self.find.handle(stage, each) for each in self.draft.split(stage, name, factors, tail)]

    def fuse(self, loops: list[Any], keep: Any) -> LoopHandle:
        self.unit_iterators(keep)
        stage, names = self.find.loops(loops or [None])
        if len(names) != 2:
            self.draft.note(f"{len(names) - 1} fusions of two loops stand in for this one")
        return self.find.handle(stage, self.draft.fuse(stage, names))

    def merge(self, loops: list[Any]) -> LoopHandle:
        stage, (name,) = self.find.loops(loops[:1] or [None])
        for loop in loops[1:]:
            other, (other_name,) = self.find.loops([loop])
            self.draft.add(stage, "merge", name, other, other_name)
        return self.find.handle(stage, name)

    def reorder(self, loops: list[Any]) -> None:
        if loops:
            stage, names = self.find.loops(loops)
            self.draft.add(stage, "reorder", *names)

    def loop_partition(self, loop: Any, values: Any, keep: Any) -> list[LoopHandle]:
        self.unit_iterators(keep)
        stage, (name,) = self.find.loops([loop])
        factors, extent = self.factors(values), self.find.loop(loop).extent or 0
        rest = extent - sum(factor or 0 for factor in factors)
        lengths = [rest if factor is None else factor for factor in factors] + [rest] * (
            None not in factors and rest > 0
        )
        self.draft.add(stage, "partition", name, lengths[:-1])
        return [self.find.handle(stage, name), *(LoopHandle({}) for _ in lengths[1:])]

    def reorder_block_iter_var(self, block: Any, order: Any) -> None:
        self.draft.add(self.find.stage(block), "tvm.reorder_block_iter_var", self.integers(order))

    def add_unit_loop(self, around: Any) -> LoopHandle:
        stage, names = self.find.loops([around]) if isinstance(around, LoopHandle) else (self.find.stage(around), [])
        name = self.draft.loop_names.claim("unit")
        self.draft.add(stage, "tvm.add_unit_loop", name, *names)
        return self.find.handle(stage, name)

    def parallel(self, loop: Any) -> None:
        stage, (name,) = self.find.loops([loop])
        self.draft.add(stage, self.method, name)

    def bind(self, loop: Any, thread: Any) -> None:
        if not isinstance(thread, str) or not thread.startswith("vthread"):
            raise self.draft.error("a case has no form for GPU threads")
        if thread != "vthread.x":
            self.draft.note(f"`vthread.x` stands in for `{thread}`")
        stage, (name,) = self.find.loops([loop])
        self.draft.add(stage, "tvm.bind", name)

    def read_at(self, loop: Any, block: Any, index: Any, scope: Any) -> BlockHandle:
        self.draft.choose("tvm.scope", self.scope_of(scope))
        is_result = self.method == "write_at"
        stage, (name,) = self.find.loops([loop], self.writer(block, index) if is_result else self.find.stage(block))
        region = self.find.region(stage, "write" if is_result else "read", index)
        self.draft.add(stage, f"tvm.{self.method}", name, *([] if is_result else [self.find.tensor(region)]))
        return BlockHandle(None, f"{region.hint}_{scope}")

    def compute_at(self, block: Any, loop: Any, keep: Any, index: Any) -> None:
        stage = self.find.stage(block)
        if loop == INLINE:
            self.draft.add(stage, self.method.replace("_at", "_inline"))
        elif loop != ROOT:
            if self.integer(index) >= 0:
                self.draft.note(f"the block takes the last valid place in the loop, and not place {index}")
            self.draft.choose("tvm.unit_loops", "keep" if self.integer(keep) else "drop")
            self.draft.choose("tvm.insert", "first" if index == -2 else "last")
            host, (name,) = self.find.loops([loop])
            self.draft.add(stage, self.method, host, name)

    def compute_inline(self, block: Any) -> None:
        self.draft.add(self.find.stage(block), self.method)

    def fuse_reduction_epilogue(self, reduction: Any, epilogue: Any) -> None:
        self.draft.add(self.find.stage(reduction), "tvm.fuse_reduction_epilogue", self.find.stage(epilogue))

    def decompose_reduction(self, block: Any, loop: Any) -> BlockHandle:
        stage, (name,) = self.find.loops([loop], self.find.stage(block))
        added = self.new_stage(f"{stage}_{'init' if self.method == 'decompose_reduction' else 'fill'}")
        self.draft.add(stage, self.method, name, added)
        return BlockHandle(added)

    def rfactor(self, loop: Any, axis: Any) -> BlockHandle:
        stage, (name,) = self.find.loops([loop])
        rank = len(self.find.region(stage, "write", 0).shape)
        place = self.integer(axis) % (rank + 1)
        if 0 < place < rank:
            self.draft.note("the added dimension is the last one")
        if rank > 0:
            self.draft.choose("tvm.factor_axis", "first" if place == 0 else "last")
        added = self.new_stage(f"{stage}_rf")
        self.draft.add(stage, "rfactor", name, added)
        return BlockHandle(added)

    def blockize(self, target: Any, keep: Any) -> BlockHandle:
        self.unit_iterators(keep)
        if isinstance(target, list) and len(target) == 2:
            stage, step, argument = self.find.stage(target[0]), "tvm.blockize_blocks", self.find.stage(target[1])
        else:
            stage, (argument,) = self.find.loops([target])
            step = "tvm.blockize"
        added = self.new_stage(f"{stage}_o")
        self.draft.add(stage, step, argument, added)
        return BlockHandle(added)

    def annotate(self, target: Any, key: Any, value: Any) -> None:
        stage, (name,) = self.find.loops([target]) if isinstance(target, LoopHandle) else ("", [""])
        if not stage or key not in PIPELINE_KEYS:
            return self.draft.annotate(stage, name, key, integer_in(value) if stage else None)
        pipeline = self.pipelines.setdefault((stage, name), {})
        pipeline[key] = self.integers(value)
        if len(pipeline) == len(PIPELINE_KEYS):
            self.draft.add(stage, "tvm.software_pipeline", name, *(pipeline[each] for each in PIPELINE_KEYS))

    def unannotate(self, _target: Any, key: Any) -> None:
        self.draft.note(f"the removal of the annotation `{key}` is left out")

    def pad_einsum(self, block: Any, multiples: Any) -> None:
        self.draft.add(self.find.stage(block), "pad_einsum", self.integers(multiples))

    def writer(self, block: Any, index: Any) -> str:
        if self.integer(index) != 0:
            raise self.draft.error("a case has this step only for the first buffer that a block writes")
        return self.find.stage(block)

    def rolling_buffer(self, block: Any, index: Any) -> None:
        self.draft.add(self.writer(block, index), "tvm.rolling_buffer")

    def storage_align(self, block: Any, index: Any, *numbers: Any) -> None:
        self.draft.add(self.writer(block, index), "tvm.storage_align", *self.integers(list(numbers)))

    def set_scope(self, block: Any, index: Any, scope: Any) -> None:
        self.draft.add(self.writer(block, index), "tvm.set_scope", self.scope_of(scope))

    def cached(self, block: Any, index: Any, scope: Any) -> tuple[str, RegionView, list[str]]:
        """The stage, the region, and the step's first arguments, which end in the new stage."""
        self.draft.choose("tvm.scope", self.scope_of(scope))
        is_result = self.method.endswith("write")
        stage = self.writer(block, index) if is_result else self.find.stage(block)
        region = self.find.region(stage, "write" if is_result else "read", index)
        added = self.new_stage(f"{region.hint}_{scope}")
        return stage, region, [added] if is_result else [self.find.tensor(region), added]

    def cache_read(self, block: Any, index: Any, scope: Any, readers: Any) -> BlockHandle:
        stage, _, names = self.cached(block, index, scope)
        if readers:
            self.draft.choose("tvm.consumer_blocks", "one")
            if not isinstance(readers, list) or len(readers) > 1:
                self.draft.note("the cache is for one of these blocks only")
            elif self.method == "cache_read":
                stage = self.find.stage(readers[0])
        elif self.method == "cache_read" or self.consumers_of(stage):
            self.draft.choose("tvm.consumer_blocks", "unset")
        self.draft.add(stage, self.method, *names)
        return BlockHandle(names[-1])

    def consumers_of(self, stage: str) -> bool:
        view = self.draft.block_of(stage)
        return any(other is not view and feeds(view, other) for other in self.draft.mirror.blocks)

    def cache_inplace(self, block: Any, index: Any, scope: Any) -> list[BlockHandle]:
        stage, _, names = self.cached(block, index, scope)
        back = self.new_stage(f"{names[-1]}_back")
        self.draft.add(stage, "tvm.cache_inplace", *names, back)
        return [BlockHandle(names[-1]), BlockHandle(back)]

    def cache_index(self, block: Any, scope: Any, threshold: Any) -> list[BlockHandle]:
        self.draft.choose("tvm.scope", self.scope_of(scope))
        before = {each.hint for each in self.draft.mirror.blocks}
        self.draft.add(self.find.stage(block), "tvm.cache_index", *([self.integer(threshold)] if threshold else []))
        return handles_of([each for each in self.draft.mirror.blocks if each.hint not in before])

    def reindex(self, block: Any, buffer: Any) -> BlockHandle:
        stage = self.find.stage(block)
        tensor = self.find.tensor(self.find.buffer(stage, buffer))
        added = self.new_stage(f"{tensor}_reindex")
        self.draft.add(stage, "tvm.reindex", tensor, added)
        return BlockHandle(added)

    def index_map(
        self, function: Any, extents: list[int | None], used: list[int] | None = None
    ) -> tuple[list[str], list[int]]:
        if not isinstance(function, Closure):
            raise self.find.wrong(function, "an index map")
        variables = [as_term(Variable(f"i{axis}", 0), 0) for axis in range(len(extents))]
        results = self.invoke(function, variables)
        indices = [as_term(index, self.draft.line) for index in (results if isinstance(results, list) else [results])]
        axes = {variables[axis]: extents[axis] for axis in (range(len(extents)) if used is None else used)}
        found = map_arguments(indices, axes)
        if found is None or (used is not None and found[1] != sorted(found[1])):
            raise self.draft.error("a case has no form for this index map: `loopsmith steps` shows those that it has")
        return found

    def add_mapped(
        self, stage: str, step: str, first: list[str], found: tuple[list[str], list[int]], *last: str
    ) -> None:
        arguments, order = found
        self.draft.add(stage, step, *first, *arguments, *last)
        if order != sorted(order):
            self.draft.note("two steps stand in for this index map")
            self.draft.add(stage, step, *first, f"order={order}")

    def reindex_cache_read(self, block: Any, index: Any, scope: Any, function: Any) -> BlockHandle:
        stage, region, names = self.cached(block, index, scope)
        self.add_mapped(
            stage,
            f"tvm.{self.method}",
            names,
            self.index_map(function, self.draft.block_of(stage).extents, region.axes),
        )
        return BlockHandle(names[-1])

    def transform_block_layout(self, block: Any, function: Any) -> None:
        stage = self.find.stage(block)
        self.add_mapped(
            stage, "tvm.transform_block_layout", [], self.index_map(function, self.draft.block_of(stage).extents)
        )

    def transform_layout(self, block: Any, buffer: Any, function: Any, fill: Any, trusted: Any) -> None:
        self.forbid(trusted, "assume_injective_transform")
        stage = self.find.stage(block)
        region = self.find.buffer(stage, buffer)
        found, tensor = self.index_map(function, region.shape), self.find.tensor(region)
        if fill is not None:
            if isinstance(fill, Closure):
                fill = self.invoke(fill, [Variable("i", 0) for _ in found[1]])
            fill = fill.value if isinstance(fill, Term) and fill.op == "const" else fill
            if not isinstance(fill, int | float) or not math.isfinite(fill):
                raise self.find.wrong(fill, "a constant pad value")
        if role := self.draft.program.parameters.get(tensor):
            self.draft.note(f"`{tensor}` is an {role}, whose layout is fixed, so a copy of it takes the new one")
            copy = self.new_stage(f"{tensor}_copy")
            self.draft.add(stage, *(("cache_read", tensor) if role == "input" else ("cache_write",)), copy)
            tensor = copy
        step = "tvm.transform_layout" if any(word.startswith("map=") for word in found[0]) else "transform_layout"
        self.add_mapped(stage, step, [tensor], found, *([] if fill is None else [f"value={fill!r}"]))
