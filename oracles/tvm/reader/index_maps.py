"""States an index map as the `order`, `map` and `tiles` of a step. ir/steps/tvm_index_map.cpp goes the other way."""

from .terms import Term, bare, integer_in, linear


def bend_of(index: Term, axes: dict[Term, int | None], plain: list[Term]) -> tuple[str, list[Term]] | None:
    """The `map` that makes this index, and the axes that it acts on."""
    turns = index.op == "%"
    parts = linear(index.args[0] if turns else index)
    offset = parts.pop(None, 0)
    used = sorted((part for part in parts if part in axes), key=lambda part: (-parts[part], part not in plain))
    if len(used) != len(parts) or not used or (extent := axes[used[-1]]) is None:
        return None
    forms: dict[tuple[tuple[int, ...], int, int | None], str] = {
        ((-1,), extent - 1, None): "reverse",
        ((1,), 1, extent): "rotate",
        ((1, 1) if used[0] in plain else (extent, 1), 0, None): "skew" if used[0] in plain else "fuse",
    }
    name = forms.get((tuple(parts[part] for part in used), offset, integer_in(index.args[1]) if turns else None))
    return (name, used) if name else None


def map_arguments(indices: list[Term], axes: dict[Term, int | None]) -> tuple[list[str], list[int]] | None:
    """The arguments, and the order in which a second step must put the axes that result. None if there are none."""
    indices = [bare(index) for index in indices]
    tiles = {
        index.args[0]: index.args[1]
        for index in indices
        if index.op == "//" and integer_in(index.args[1]) and Term("%", index.args) in indices
    }
    wholes = [index.args[0] if index.op == "//" and index.args[0] in tiles else index for index in indices]
    wholes = [index for index in wholes if not (index.op == "%" and tiles.get(index.args[0]) == index.args[1])]
    plain = [index for index in wholes if index in axes]
    bent = [index for index in wholes if index not in axes]
    bend = bend_of(bent[0], axes, plain) if len(bent) == 1 else None
    if bent and bend is None:
        return None
    name, last = bend or ("", [])
    sources = [axis for axis in plain if axis not in last] + last
    order = [list(axes).index(axis) for axis in sources]
    wholes = [axis for axis in sources if axis in plain] + bent
    results = [Term("//", (whole, tiles[whole])) if whole in tiles else whole for whole in wholes]
    results += [Term("%", (whole, tiles[whole])) for whole in wholes if whole in tiles]
    if sorted(order) != list(range(len(axes))) or len(results) != len(indices) or set(results) != set(indices):
        return None
    arguments = [f"order={order}"] if order != sorted(order) else []
    arguments += [f"map={name}"] if name else []
    arguments += [f"tiles={[tiles[whole].value if whole in tiles else 0 for whole in wholes]}"] if tiles else []
    return arguments, [results.index(index) for index in indices]
