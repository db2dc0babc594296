#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/outline.h"
#include "ir/verdict.h"
#include "oracles/tvm/function.h"
#include "oracles/tvm/schedule.h"

namespace loopsmith::tvm {

// Ends a step that never reaches TVM.
struct Skip {
    Refusal refusal;
};

// One entry of a block's reads or writes.
struct Region {
    bool is_write = false;
    int index = 0;
};

// Finds the block, loop or buffer that a name of the outline stands for. A look-up throws Skip if TVM has none.
//
// A loop is known by its variable, which most steps keep. Where TVM makes loops afresh, they take the names that
// have lost theirs.
class Names {
public:
    Names(const Outline& outline, const Function& function, Schedule& schedule);

    Argument block(const std::string& stage);
    Argument loop(const std::string& stage, const std::string& name);
    // The variable of that loop, or None.
    Value loop_variable(const std::string& stage, const std::string& name);
    // The stage's SBlock.
    Value node(const std::string& stage) { return schedule_.statement(block(stage)); }
    // Reads come first, unless the outline says that the stage writes the tensor.
    Region region(const std::string& stage, const std::string& tensor);
    Value region_node(const std::string& stage, Region region);
    [[nodiscard]] Value buffer(const std::string& tensor) const;
    // The stage that has this SBlock.
    [[nodiscard]] std::optional<std::string> stage_of(const Value& block) const;

    void name_block(const std::string& stage, Argument handle);
    void name_loop(const std::string& stage, const std::string& name, Argument handle);
    void name_buffer(const std::string& tensor, Value buffer) { buffers_[tensor] = std::move(buffer); }
    void replace_buffer(const Value& before, const Value& after);
    // For a step that moves loops from one stage to another.
    void inherit_loops(const std::string& heir, const std::string& stage) {
        stages_[heir].loops = stages_[stage].loops;
    }

private:
    struct Loop {
        Value variable;
        Argument handle;  // none until a step needs it
    };

    struct Block {
        Argument handle;
        std::string hint;  // its name in TVM
        std::map<std::string, Loop, std::less<>> loops;
    };

    void adopt_loops(const OutlineStage& stage, int depth = 0);
    [[nodiscard]] bool is_named(const Value& variable, const OutlineStage& stage) const;

    const Outline& outline_;
    Schedule& schedule_;
    std::map<std::string, Block, std::less<>> stages_;
    std::map<std::string, Value, std::less<>> buffers_;
};

// Whether an index expression mentions this variable.
bool mentions(const Value& expr, const Value& variable);
// Whether the place of one of a block's reads or writes depends on this variable.
bool is_indexed_by(const Value& region, const Value& variable);

}  // namespace loopsmith::tvm
