#include "oracles/tvm/schedule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "oracles/tvm/errors.h"

namespace loopsmith::tvm {
namespace {

// As TVM registers it: "compute_at" is "s_tir.schedule.ScheduleComputeAt".
std::string registered_name(std::string_view method) {
    std::string name = "s_tir.schedule.Schedule";
    if (method == "rfactor") return name + "RFactor";
    if (method == "reindex") return name + "ReIndex";
    if (method == "get_sblock") return name + "GetSBlock";
    bool starts_word = true;
    for (const char letter : method) {
        if (letter != '_') name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
        starts_word = letter == '_';
    }
    return name;
}

std::string joined(const std::vector<Argument>& items) {
    std::vector<std::string_view> texts;
    for (const Argument& item : items) {
        if (!item.text.empty()) texts.emplace_back(item.text);
    }
    return fmt::to_string(fmt::join(texts, ", "));
}

std::vector<Value> values_of(const std::vector<Argument>& items) {
    std::vector<Value> values;
    values.reserve(items.size() + 1);
    for (const Argument& item : items) values.push_back(item.value);
    return values;
}

}  // namespace

Argument::Argument(const std::vector<Argument>& items) : value(values_of(items)), text("[" + joined(items) + "]") {}

Argument Argument::quoted(std::string_view word) { return {word, fmt::format("\"{}\"", word)}; }

Argument Argument::spread(const std::vector<Argument>& items) { return {values_of(items), joined(items)}; }

Argument Argument::flag(std::string_view keyword, bool value, bool assumed) {
    return {value, value == assumed ? "" : fmt::format("{}={}", keyword, Argument(value).text)};
}

void Schedule::start(const Value& prim_func, Checks checks, Witness witness) {
    const bool verify = checks == Checks::All;
    checks_ = checks;
    witness_ = std::move(witness);
    script_ = fmt::format("sch = tvm.s_tir.Schedule(main{})\n", verify ? ", debug_mask=\"all\"" : "");
    constexpr int seed = 1;
    constexpr int short_messages = 1;  // the long ones print the whole function
    if (witness_) witness_(script_);
    const Value module = call("ir.Module_FromExpr", {prim_func, dictionary()});
    schedule_ = call("s_tir.schedule.TracedSchedule", {module, seed, verify ? -1 : 0, short_messages, true});
}

Value Schedule::invoke(std::string_view method, const std::vector<Argument>& arguments) {
    last_method_ = method;
    settled_ = script_.size();
    script_ += fmt::format("sch.{}({})\n", method, joined(arguments));
    if (witness_) witness_(script_);
    std::vector<Value> values = values_of(arguments);
    values.insert(values.begin(), schedule_);
    return call(registered_name(method), values);
}

Value Schedule::rewrite(std::string_view method, const std::vector<Argument>& arguments) {
    // A step that fails can leave the schedule half changed.
    Value before = call(registered_name("copy"), {schedule_});
    Value returned;
    try {
        returned = invoke(method, arguments);
    } catch (const Error&) {
        schedule_ = std::move(before);
        throw;
    }
    if (checks_ == Checks::Variables) require_defined_variables();
    require_copyable();
    return returned;
}

std::vector<Argument> Schedule::apply(std::string_view method, const std::vector<Argument>& arguments,
                                      const std::vector<std::string>& results) {
    const Value returned = method.starts_with("get_") ? invoke(method, arguments) : rewrite(method, arguments);
    if (results.empty()) return {};

    const bool is_list = returned.kind() == "Array";
    std::vector<Argument> handles;
    for (const Value& handle : is_list ? returned.items() : std::span<const Value>(&returned, 1)) {
        const bool is_wanted = handles.size() < results.size() && !results[handles.size()].empty();
        handles.emplace_back(handle, is_wanted ? names_.claim(results[handles.size()]) : "_");
    }
    if (!handles.empty()) {
        const std::string targets = joined(handles);
        script_.insert(settled_, (is_list && handles.size() == 1 ? "(" + targets + ",)" : targets) + " = ");
    }
    return handles;
}

void Schedule::require_defined_variables() const {
    const Value verifier = Value::function("s_tir.analysis.VerifyWellFormed");
    try {
        call(verifier.is_none() ? "tirx.analysis.VerifyWellFormed" : "s_tir.analysis.VerifyWellFormed",
             {module(), true});
    } catch (const Error& error) {
        if (std::string_view(error.what()).contains("undefined variable")) throw;
    }
}

// Otherwise the next step would get the blame, and its script, which makes no copy, would pass.
void Schedule::require_copyable() {
    try {
        call(registered_name("copy"), {schedule_});
    } catch (const Error& error) {
        script_ += "sch.copy()\n";
        if (witness_) witness_(script_);
        throw Error(error.kind, fmt::format("{}: {}", failed_copy, error.what()), "");
    }
}

Value Schedule::statement(const Argument& handle) const {
    try {
        return call("s_tir.schedule.ScheduleGet", {schedule_, handle.value});
    } catch (const Error&) {
        return {};
    }
}

std::vector<Value> Schedule::loops_around(const Argument& block) const {
    std::vector<Value> loops;
    Value place = call("s_tir.schedule.ScheduleGetSRef", {schedule_, block.value});
    while (!(place = call("s_tir.StmtSRefParent", {place})).is_none()) {
        Value enclosing = call("s_tir.StmtSRefStmt", {place});
        if (enclosing.kind() != "For") break;
        loops.push_back(std::move(enclosing));
    }
    std::ranges::reverse(loops);
    return loops;
}

std::vector<Value> Schedule::peek(std::string_view method, const Argument& handle) {
    std::vector<Value> statements;
    const Value handles = invoke(method, {handle});
    script_.resize(settled_);
    for (const Value& each : handles.items()) statements.push_back(statement(Argument::implied(each)));
    return statements;
}

Value Schedule::module() const { return call("s_tir.schedule.ScheduleGetMod", {schedule_}); }

}  // namespace loopsmith::tvm
