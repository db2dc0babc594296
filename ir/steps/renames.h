#pragma once

#include "ir/outline.h"

// How the common steps change an outline. A compiler's own steps may reuse these, with the same parameter names.
namespace loopsmith {

void rename_split(Outline& outline, const Step& step);
void rename_fuse(Outline& outline, const Step& step);
void rename_reorder(Outline& outline, const Step& step);
void rename_partition(Outline& outline, const Step& step);
void rename_placement(Outline& outline, const Step& step);
void rename_inline(Outline& outline, const Step& step);
void rename_reverse_inline(Outline& outline, const Step& step);
void rename_cache_read(Outline& outline, const Step& step);
void rename_cache_write(Outline& outline, const Step& step);
void rename_rfactor(Outline& outline, const Step& step);
// As `rfactor`, of all these loops at once.
void factor_loops(Outline& outline, const Step& step, const std::vector<std::string>& names);
void rename_decompose(Outline& outline, const Step& step);
void rename_pad_einsum(Outline& outline, const Step& step);
void rename_pack(Outline& outline, const Step& step);

template <LoopKind Mark>
void rename_mark(Outline& outline, const Step& step) {
    outline.stage(step.stage).find_loop(step.word("v"))->mark = Mark;
}

}  // namespace loopsmith
