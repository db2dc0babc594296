#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/outline.h"
#include "oracles/mlir/emit/payload.h"

// What the adapter knows of a stage between steps. A stage is one op, and loops exist only where it has been tiled.
namespace loopsmith::mlir_target {

// An iterator of the op.
struct Axis {
    std::string iterator;  // its name in the outline; empty if it has none
    std::string origin;    // the iterator of the definition that it comes from
    IteratorKind kind = IteratorKind::Spatial;
    std::optional<std::int64_t> bound;  // no run has a greater extent
    bool is_fixed = false;              // the types say that the extent is `bound`
};

struct Loop {
    enum class State : std::uint8_t {
        Inner,    // an iterator of the op
        Planned,  // steps over tiles, once a later step needs the op
        Built,    // an `scf.for` or an `scf.forall`
    };

    std::string name;
    State state = State::Inner;
    std::optional<std::size_t> axis;  // absent once a step has changed the op past recognition
    std::int64_t tile = 1;
    bool is_parallel = false;
    std::string tag;
    std::optional<std::int64_t> trips;  // at most
};

// What the op computes, for judging padding.
struct Meaning {
    Stage definition;
    Structured op;
};

struct StageModel {
    std::string name;
    std::string tag;
    std::vector<Axis> axes;
    std::vector<Loop> loops;  // outermost first, and the built ones before the others
    const void* indexing = nullptr;
    std::string op_name;
    std::shared_ptr<const Meaning> meaning;  // null for an op that MLIR made up
    std::shared_ptr<const Meaning> init;
    std::string init_tag;
    std::map<std::string, std::string> helper_tags;  // by tensor, its pad, pack or unpack
    std::vector<int> planned_steps;
    bool is_fold = false;
    bool is_fresh = true;  // no step has been applied to it
    bool is_reordered = false;
    bool is_tiled = false;
    bool has_reduction_loop = false;
};

// The model of an op as it was written.
StageModel model_of(const std::string& name, std::shared_ptr<const Meaning> meaning, const Program& program);

}  // namespace loopsmith::mlir_target
