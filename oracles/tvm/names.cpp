#include "oracles/tvm/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/names.h"
#include "oracles/tvm/nodes.h"

namespace loopsmith::tvm {
namespace {

[[noreturn]] void skip_missing(std::string message) {
    throw Skip{{.rule = std::string(rule_no_such_name), .message = std::move(message)}};
}

auto position_of(const std::vector<Value>& loops, const Value& variable) {
    return std::ranges::find_if(loops, [&](const Value& loop) { return loop["loop_var"].same_as(variable); });
}

// How the loops drive a block that stands directly in the innermost of them.
std::vector<Value> bindings_of(const Value& block, const Value& innermost) {
    const Value body = innermost["body"];
    for (const Value& child : body.kind() == "SeqStmt" ? children_of(body) : std::vector{body}) {
        if (child.kind() != "SBlockRealize" || !child["block"].same_as(block)) continue;
        const auto bindings = child["iter_values"].items();
        return {bindings.begin(), bindings.end()};
    }
    return {};
}

}  // namespace

bool mentions(const Value& expr, const Value& variable) {
    if (expr.same_as(variable)) return true;
    for (const char* field : {"a", "b", "value", "condition", "true_value", "false_value"}) {
        if (expr.has(field) && mentions(expr[field], variable)) return true;
    }
    return std::ranges::any_of(std::array{"indices", "args"}, [&](const char* field) {
        return expr.has(field) &&
               std::ranges::any_of(expr[field].items(), [&](const Value& item) { return mentions(item, variable); });
    });
}

bool is_indexed_by(const Value& region, const Value& variable) {
    return std::ranges::any_of(region["region"].items(),
                               [&](const Value& range) { return mentions(range["min"], variable); });
}

Names::Names(const Outline& outline, const Function& function, Schedule& schedule)
    : outline_(outline), schedule_(schedule), buffers_(function.buffers) {
    for (const auto& [stage, hint] : function.blocks) stages_[stage].hint = hint;
}

Argument Names::block(const std::string& stage) {
    Block& known = stages_[stage];
    if (!known.handle.value.is_none() && !schedule_.statement(known.handle).is_none()) return known.handle;
    // Its first use, or a step has rebuilt the block.
    try {
        const std::vector arguments{Argument::quoted(known.hint), Argument::implied({})};
        known.handle = schedule_.apply("get_sblock", arguments, {stage}).front();
    } catch (const Error&) {
        schedule_.forget_failure();
        skip_missing(fmt::format("TVM has no single block for `{}`", stage));
    }
    return known.handle;
}

bool Names::is_named(const Value& variable, const OutlineStage& stage) const {
    for (const auto& [name, known] : stages_) {
        const OutlineStage* owner = outline_.find_stage(name);
        if (owner == nullptr) continue;
        for (const auto& [loop, named] : known.loops) {
            if (named.variable.same_as(variable) && (owner != &stage || stage.find_loop(loop) != nullptr)) return true;
        }
    }
    return false;
}

void Names::adopt_loops(const OutlineStage& stage, int depth) {
    const OutlineStage* host = outline_.find_stage(stage.at_stage);
    if (host != nullptr && std::cmp_less(depth, outline_.stages().size())) adopt_loops(*host, depth + 1);

    const std::vector<Value> loops = schedule_.loops_around(block(stage.name));
    auto& known = stages_[stage.name].loops;
    std::vector<const OutlineLoop*> lost;
    for (const OutlineLoop& loop : stage.loops) {
        if (position_of(loops, known[loop.name].variable) == loops.end()) lost.push_back(&loop);
    }
    if (lost.empty()) return;
    std::vector<Value> free;
    for (const Value& loop : loops) {
        if (!is_named(loop["loop_var"], stage)) free.push_back(loop["loop_var"]);
    }
    if (free.empty()) return;
    if (free.size() >= lost.size()) {
        auto variable = free.end() - std::ssize(lost);
        for (const OutlineLoop* loop : lost) known[loop->name] = {*variable++};
        return;
    }

    // TVM dropped some. The others take the names of the iterators that they drive.
    const std::vector<Value> bindings = bindings_of(node(stage.name), loops.back());
    for (const OutlineLoop* loop : lost) {
        for (std::size_t axis = 0; axis < std::min(bindings.size(), stage.iterators.size()); ++axis) {
            if (!has_item(loop->drives, stage.iterators[axis].name)) continue;
            const auto driver =
                std::ranges::find_if(free, [&](const Value& variable) { return mentions(bindings[axis], variable); });
            if (driver == free.end()) continue;
            known[loop->name] = {*driver};
            free.erase(driver);
            break;
        }
    }
}

Value Names::loop_variable(const std::string& stage, const std::string& name) {
    adopt_loops(*outline_.find_stage(stage));
    return stages_[stage].loops[name].variable;
}

Argument Names::loop(const std::string& stage, const std::string& name) {
    const OutlineStage& outlined = *outline_.find_stage(stage);
    const Value variable = loop_variable(stage, name);
    auto& known = stages_[stage].loops;
    const std::vector<Value> loops = schedule_.loops_around(block(stage));
    const auto wanted = position_of(loops, variable);
    if (wanted == loops.end()) skip_missing(fmt::format("in TVM, `{}` has no loop `{}`", stage, name));
    const Argument& handle = known[name].handle;
    if (!handle.value.is_none() && schedule_.statement(handle).same_as(*wanted)) return handle;

    std::vector<std::string> labels(loops.size());
    for (const OutlineLoop& loop : outlined.loops) {
        const auto found = position_of(loops, known[loop.name].variable);
        if (found != loops.end()) labels[found - loops.begin()] = loop.name;
    }
    labels[wanted - loops.begin()] = name;
    const std::vector<Argument> handles = schedule_.apply("get_loops", {block(stage)}, labels);
    for (std::size_t position = 0; position < labels.size(); ++position) {
        if (!labels[position].empty()) known[labels[position]].handle = handles[position];
    }
    return handle;
}

Region Names::region(const std::string& stage, const std::string& tensor) {
    const Value block = node(stage);
    const bool is_result = has_item(outline_.find_stage(stage)->writes, tensor);
    for (const bool is_write : {is_result, !is_result}) {
        int index = 0;
        for (const Value& each : block[is_write ? "writes" : "reads"].items()) {
            if (buffer_of(each).same_as(buffer(tensor))) return {is_write, index};
            ++index;
        }
    }
    skip_missing(fmt::format("in TVM, `{}` does not touch `{}`", stage, tensor));
}

Value Names::region_node(const std::string& stage, Region region) {
    const auto regions = node(stage)[region.is_write ? "writes" : "reads"].items();
    if (std::cmp_greater_equal(region.index, regions.size()))
        skip_missing(fmt::format("`{}` has no such operand", stage));
    return regions[region.index];
}

Value Names::buffer(const std::string& tensor) const {
    const auto found = buffers_.find(tensor);
    return found == buffers_.end() ? Value() : found->second;
}

std::optional<std::string> Names::stage_of(const Value& block) const {
    for (const auto& [stage, known] : stages_) {
        const bool is_it = known.handle.value.is_none() ? known.hint == block["name_hint"].text()
                                                        : schedule_.statement(known.handle).same_as(block);
        if (is_it) return stage;
    }
    return std::nullopt;
}

void Names::name_block(const std::string& stage, Argument handle) {
    const Value block = schedule_.statement(handle);
    if (!block.is_none()) stages_[stage].hint = block["name_hint"].text();
    stages_[stage].handle = std::move(handle);
}

void Names::name_loop(const std::string& stage, const std::string& name, Argument handle) {
    const Value loop = schedule_.statement(handle);
    if (!loop.is_none()) stages_[stage].loops[name] = {loop["loop_var"], std::move(handle)};
}

void Names::replace_buffer(const Value& before, const Value& after) {
    for (auto& [tensor, buffer] : buffers_) {
        if (buffer.same_as(before)) buffer = after;
    }
}

}  // namespace loopsmith::tvm
