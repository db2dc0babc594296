#pragma once

#include "transforms/steps/editor.h"

// One function per step. Each checks what it can tell from the plan alone, and leaves the rest to `resolve`.
namespace loopsmith::engine::steps {

void split(Editor& edit);
void fuse(Editor& edit);
void reorder(Editor& edit);
void reverse(Editor& edit);
void partition(Editor& edit);
void merge(Editor& edit);
void unroll(Editor& edit);
void vectorize(Editor& edit);
void parallel(Editor& edit);
void trim_guards(Editor& edit);
void compute_at(Editor& edit);
void reverse_compute_at(Editor& edit);
void store_at(Editor& edit);
void compute_inline(Editor& edit);
void reverse_compute_inline(Editor& edit);
void cache_read(Editor& edit);
void cache_write(Editor& edit);
void rfactor(Editor& edit);
void decompose_reduction(Editor& edit);
void decompose_padding(Editor& edit);
void transform_layout(Editor& edit);
void pad_einsum(Editor& edit);
void pad(Editor& edit);
void pack(Editor& edit);

}  // namespace loopsmith::engine::steps
