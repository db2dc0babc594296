"""The parameters of `Schedule`'s methods. A default follows its name."""

import ast
import re
from typing import Any

from .notes import ReportError

QUERIES = {
    "get_block": "name func_name=None",
    "get_sblock": "name func_name=None",
    "get_loops": "block",
    "get_child_blocks": "block_or_loop",
    "get_producers": "block",
    "get_consumers": "block",
    "get_output_blocks": "scope_block",
    "sample_categorical": "candidates probs decision=None",
    "sample_perfect_tile": "loop n max_innermost_factor=16 decision=None",
    "sample_partitioned_tile": "loop n partition_pos=0 innerpart_factor=1 decision=None",
    "sample_compute_location": "block decision=None",
    "work_on": "func_name",
    "get": "rand_var_or_sref",
}
STEPS = {
    "split": "loop factors preserve_unit_iters=True disable_predication=False",
    "fuse": "*loops preserve_unit_iters=True",
    "merge": "*loops",
    "reorder": "*loops",
    "loop_partition": "loop factors preserve_unit_iters=True",
    "reorder_block_iter_var": "block new_order",
    "add_unit_loop": "block_or_loop",
    "parallel": "loop",
    "vectorize": "loop",
    "unroll": "loop",
    "bind": "loop thread_axis",
    "read_at": "loop block read_buffer_index storage_scope",
    "write_at": "loop block write_buffer_index storage_scope",
    "cache_read": "block read_buffer_index storage_scope consumer_blocks=None",
    "cache_write": "block write_buffer_index storage_scope consumer_blocks=None",
    "reindex_cache_read": "block read_buffer_index storage_scope index_map",
    "reindex_cache_write": "block write_buffer_index storage_scope index_map",
    "cache_inplace": "block read_buffer_index storage_scope",
    "cache_index": "block storage_scope cse_thresh=0",
    "reindex": "block buffer",
    "compute_at": "block loop preserve_unit_loops=False index=-1",
    "reverse_compute_at": "block loop preserve_unit_loops=False index=-1",
    "compute_inline": "block",
    "reverse_compute_inline": "block",
    "fuse_reduction_epilogue": "reduction_block epilogue_block",
    "decompose_reduction": "block loop",
    "decompose_padding": "block loop",
    "rfactor": "loop factor_axis",
    "storage_align": "block buffer_index axis factor offset",
    "set_scope": "block buffer_index storage_scope",
    "blockize": "target preserve_unit_iters=True",
    "annotate": "block_or_loop ann_key ann_val",
    "unannotate": "block_or_loop ann_key",
    "transform_layout": "block buffer index_map pad_value=None assume_injective_transform=False",
    "transform_block_layout": "block index_map",
    "pad_einsum": "block padding",
    "rolling_buffer": "block write_buffer_index",
}
# These leave the function as it is.
IDLE = {"show", "seed", "enter_postproc", "remove_rv", "get_sref", "fork_seed", "can_decompose_padding"}

STEP_CALL = re.compile(rf"(?<!\bT)\.({'|'.join([*STEPS, *QUERIES.keys() - {'get'}, 'tensorize'])})\(")


def bound(name: str, signature: str, args: list[Any], keywords: dict[str, Any], line: int) -> list[Any]:
    """One value for each parameter, in order."""
    args, keywords = list(args), dict(keywords)
    values = []
    for parameter in signature.split():
        word, _, default = parameter.partition("=")
        if word.startswith("*"):
            values.append(args)
            args = []
        elif args or word in keywords or default:
            values.append(args.pop(0) if args else keywords.pop(word, default and ast.literal_eval(default)))
        else:
            raise ReportError(line, f"`{name}` lacks its argument `{word}`")
    if args or keywords:
        raise ReportError(line, f"`{name}` has no {f'argument `{min(keywords)}`' if keywords else 'more arguments'}")
    return values
