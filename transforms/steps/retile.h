#pragma once

#include "transforms/steps/editor.h"

// What `pad_einsum` and `pack` share: the stage runs over a new domain, on copies of its operands that are laid out
// like that domain, and one more stage copies the result back.
namespace loopsmith::engine {

// What becomes of one iterator.
struct Retiling {
    Expr extent;            // absent if the iterator stays as it is
    Expr stored;            // the extent of its dimension in a copy
    std::int64_t tile = 0;  // if not 0, it counts tiles, and a new iterator runs within one
    bool is_padded = false;
};

// For each entry of the step's list, the block's iterator that it stands for. Refuses a stage that cannot be retiled.
std::vector<std::size_t> listed_iterators(const Editor& edit, std::string_view list);

// Takes one Retiling per iterator of the block. `purpose` names the copies.
void retile(Editor& edit, std::span<const Retiling> retilings, Number value, std::string_view purpose);

}  // namespace loopsmith::engine
