#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "oracles/mlir/api/module.h"

namespace loopsmith::mlir_target {

// The transform ops of one action. Handles last only as long as it does, so later ones find ops by their tags.
class TransformOps {
public:
    explicit TransformOps(int& counter) : counter_(counter) {}

    // A handle to the ops with this tag.
    std::string match(std::string_view tag);
    // A handle, of that op's type, to all of the function's ops with this name.
    std::string match_all(std::string_view op_name);
    // `op` is the text from the op's name to its attributes. Each operand is a handle to ops of that name, or to any.
    std::vector<std::string> call(std::string_view op, std::size_t results,
                                  const std::vector<std::string_view>& operands = {""});
    // An op with one result, whose text ends in its types.
    std::string typed(std::string_view op);
    // The same for an op whose results nothing uses.
    void untracked(std::string_view op) { add("", op); }
    // An op with no result, whose text ends in the type of its one operand.
    void effect(std::string_view op);
    // Gives the handle's ops a tag that starts with `stem`, and that nothing else has.
    std::string tag(const std::string& handle, std::string_view stem);

    // What blame calls the action, if not by its first op that does more than move handles.
    void label_as(std::string_view label) { action_.label = label; }
    void shorten_to(std::string pipeline) { action_.shortcut = std::move(pipeline); }

    [[nodiscard]] const Action& action() const { return action_; }

private:
    void add(std::string_view results, std::string_view op);

    int& counter_;
    Action action_;
};

}  // namespace loopsmith::mlir_target
