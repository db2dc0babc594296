#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/statement.h"
#include "ir/step.h"
#include "ir/verdict.h"

namespace loopsmith {

// Spatial iterations are independent, Reduce ones commute, and Ordered ones keep their order.
enum class IteratorKind : std::uint8_t { Spatial, Reduce, Ordered };

struct OutlineLoop {
    std::string name;
    IteratorKind kind = IteratorKind::Spatial;  // of a fused loop, the greater
    std::optional<std::int64_t> extent;         // if constant; an upper bound once the stage is placed
    LoopKind mark = LoopKind::Serial;
    std::vector<std::string> drives;  // iterators
};

struct OutlineTensor {
    std::string name;
    Role role = Role::Temp;
    Scalar type = Scalar::I32;
    std::vector<std::optional<std::int64_t>> shape;
};

struct OutlineStage {
    std::string name;
    StageKind kind = StageKind::Map;
    std::vector<std::string> writes;
    std::vector<std::string> reads;  // distinct tensors
    std::vector<OutlineLoop> iterators;
    std::vector<OutlineLoop> loops;  // outermost first
    std::string at_stage;            // where it is computed; empty at root
    std::string at_loop;
    // The definition, while no step has changed it. Null for a stage that a step made or rewrote.
    const Stage* definition = nullptr;

    [[nodiscard]] const OutlineLoop* find_loop(std::string_view loop) const;
    [[nodiscard]] OutlineLoop* find_loop(std::string_view loop);
};

// What `compute_at` and `reverse_compute_at` do to the moved stage's own loops.
enum class Placement : std::uint8_t { KeepsLoops, ResetsLoops };

// The stages and loops that exist after some steps: the one definition of the names that a step makes and removes.
// It judges no legality. The program must outlive it.
class Outline {
public:
    explicit Outline(const Program& program, Placement placement = Placement::KeepsLoops);

    // A `skip.no-such-name` refusal if the step mentions something that does not exist, or names a new stage
    // like an old one. The caller fills in Refusal::step.
    [[nodiscard]] std::optional<Refusal> missing_name(const Step& step) const;
    // Records a step that was applied. It must have no missing name.
    void apply(const Step& step);

    [[nodiscard]] const Program& program() const { return *program_; }
    [[nodiscard]] Placement placement() const { return placement_; }
    [[nodiscard]] const std::vector<OutlineStage>& stages() const { return stages_; }
    [[nodiscard]] const std::vector<OutlineTensor>& tensors() const { return tensors_; }
    [[nodiscard]] const OutlineStage* find_stage(std::string_view name) const;
    [[nodiscard]] const OutlineTensor* find_tensor(std::string_view name) const;
    // The other stages that read what this one writes, and that write what it reads.
    [[nodiscard]] std::vector<const OutlineStage*> consumers(const OutlineStage& stage) const;
    [[nodiscard]] std::vector<const OutlineStage*> producers(const OutlineStage& stage) const;

    // For StepSpec::rename. Adding or removing invalidates references.
    OutlineStage& stage(std::string_view name);
    void add_stage_before(std::string_view anchor, OutlineStage added);
    void add_stage_after(std::string_view anchor, OutlineStage added);
    void remove_stage(std::string_view name);
    // A temp with the type and shape of `like`.
    OutlineTensor& add_temp(std::string name, std::string_view like);
    // A stage with loops i0, i1, ... that copies one tensor to another. It is not added yet.
    [[nodiscard]] OutlineStage copy_stage(std::string name, std::string from, std::string to) const;

private:
    const Program* program_;
    Placement placement_;
    std::vector<OutlineStage> stages_;
    std::vector<OutlineTensor> tensors_;
};

}  // namespace loopsmith
