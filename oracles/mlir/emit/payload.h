#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/mlir/emit/structured.h"

// A program as a function on tensors: `@kernel(sizes, inputs, outputs) -> outputs`.
namespace loopsmith::mlir_target {

inline constexpr std::string_view kernel_name = "kernel";
// A tag is an attribute with no value, by which a step finds an op. This one is on the function.
inline constexpr std::string_view kernel_tag = "op.kernel.function";

// What the steps need to know of the op that stands for a stage.
struct StatedStage {
    Structured op;    // a `tensor.pad` has only dimensions and a tag
    Structured init;  // with no tag for a map
};

struct Payload {
    std::string text;
    std::map<std::string, StatedStage> stages;
};

// `written` holds the `pack` and `transform_layout` steps to write out as `linalg.pack` and `linalg.unpack`, at most
// one per stage and per tensor. Throws Unstatable.
Payload write_payload(const Case& subject, std::span<const Step> written = {});

// The map that gives a reduction or a fold its starting values.
Stage start_of(const Stage& stage);

// The type of an input or output in the function's signature.
TensorValue declared_value(const Tensor& tensor, const Program& program);

}  // namespace loopsmith::mlir_target
