"""The options that a report's pass settings and target stand for. ../lowering.cpp goes the other way."""

import ast
import re

from .notes import Changes
from .tvmscript import called

PASSES = {
    "disable_vectorize": "no_vectorize",
    "disable_storage_rewrite": "no_storage_rewrite",
    "disable_cse_tir": "no_cse",
    "LoopPartition": "partition",
    "UnrollLoop": "auto_unroll",
    "enable_buffer_level_predication": "predicate",
    "debug_keep_trivial_loop": "keep_trivial_loops",
    "StmtSimplify": "simplify_more",
    "Simplify": "simplify_more",
}
# These settings of a pass have a choice of their own.
INNER_SETTINGS = {"unroll_local_access": "unroll_local", "unroll_loop_with_partition_hint_no_interval": "unroll_hinted"}


def options_in(nodes: list[ast.stmt | ast.expr], changes: Changes) -> dict[str, str]:
    options: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Call) and called(node) == "PassContext":
            for config in (keyword.value for keyword in node.keywords if isinstance(keyword.value, ast.Dict)):
                for key, value in zip(config.keys, config.values, strict=True):
                    name = str(getattr(key, "value", ""))
                    inner = [choice for word, choice in INNER_SETTINGS.items() if word in ast.unparse(value)]
                    choice = inner[0] if inner else PASSES.get(name.rpartition(".")[2])
                    if getattr(value, "value", True) and not (
                        choice and options.setdefault("tvm.passes", choice) == choice
                    ):
                        changes.add((node.lineno, f"the pass setting `{name}` is left out"))
        elif isinstance(node, ast.Dict | ast.Constant) and re.match(r"(\{'kind': )?'llvm\b", text := ast.unparse(node)):
            is_plain = not re.search(r"opt-level('?: |=)0", text)
            options.setdefault("tvm.llvm", "host" if "mcpu" in text else "default" if is_plain else "O0")
    return options
