#include "transforms/explain.h"

#include <absl/strings/str_split.h>

#include "cli/json_output.h"
#include "cli/target_options.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"

namespace loopsmith::cli {
namespace {

struct ExplainOptions {
    std::string file;
    bool json = false;
    TargetOptions target;
};

Document json_of(const Expr& extent) {
    const auto value = as_integer(extent);
    return value ? Document(*value) : Document(to_string(extent));
}

Document json_of(const Explanation& explanation) {
    const Structure structure = structure_of(explanation.kernel);
    Document document{{"buffers", Document::array()},
                      {"loops", Document::array()},
                      {"conditions", structure.conditions},
                      {"refusals", Document::array()}};
    for (const Allocate& buffer : structure.buffers) {
        Document shape = Document::array();
        for (const Expr& extent : buffer.shape) shape.push_back(json_of(extent));
        document["buffers"].push_back({{"name", buffer.buffer}, {"shape", shape}});
    }
    for (const auto& [stage, name, extent, kind] : structure.loops) {
        document["loops"].push_back(
            {{"name", name}, {"stage", stage}, {"extent", json_of(extent)}, {"kind", to_string(kind)}});
    }
    for (const StepAccount& step : explanation.steps) {
        if (!step.refusal) continue;
        document["refusals"].push_back(
            {{"step", step.refusal->step}, {"rule", step.refusal->rule}, {"message", step.refusal->message}});
    }
    return document;
}

void print_code(const std::string& code) {
    for (const auto line : absl::StrSplit(code, '\n', absl::SkipEmpty())) fmt::print("    {}\n", std::string(line));
}

void print_text(const Case& subject, const Explanation& explanation) {
    fmt::print("Unscheduled\n");
    print_code(explanation.unscheduled);
    for (std::size_t position = 0; position < subject.steps.size(); ++position) {
        const StepAccount& step = explanation.steps[position];
        fmt::print("\nLine {}: {}\n", subject.steps[position].line.number, to_string(subject.steps[position]));
        if (step.refusal) fmt::print("  refused, {}: {}\n", step.refusal->rule, step.refusal->message);
        for (const std::string& note : step.notes) fmt::print("  {}\n", note);
        if (!step.refusal && step.code.empty()) fmt::print("  the code stays as it was\n");
        print_code(step.code);
    }
}

// A compiler shows its own IR, at the points where blame would look.
void print_trace(const Case& subject, const std::string& name, const TargetSettings& settings) {
    const auto target = open_target(name, settings);
    for (const Refusal& refusal : target->check_one(subject).refusals) {
        const bool is_step = refusal.step != Refusal::whole_schedule;
        fmt::print("{}\n  refused, {}: {}\n\n", is_step ? to_string(subject.steps[refusal.step]) : "The schedule",
                   refusal.rule, refusal.message);
    }
    for (const Checkpoint& checkpoint : target->trace(subject)) {
        fmt::print("{}, after {}\n", name, checkpoint.pass);
        print_code(checkpoint.text);
    }
}

int explain_case(const ExplainOptions& options) {
    const Case subject = load_case(options.file);
    const TargetSettings settings = options.target.settings();
    try {
        for (const std::string& name :
             options.target.targets.empty() ? std::vector<std::string>{"engine"} : options.target.names()) {
            if (name != "engine" && name != "openmp") {
                if (options.json)
                    throw UserError("--json describes the engine's statements, so it takes no --target " + name);
                print_trace(subject, name, settings);
                continue;
            }
            const Explanation explanation = explain(subject, Waivers(settings.waived));
            if (options.json) return print_json(json_of(explanation)), exit_ok;
            print_text(subject, explanation);
        }
    } catch (const UserError& error) {
        throw error.in_file(options.file);
    } catch (const LimitReached& limit) {
        throw UserError(limit.what()).in_file(options.file);
    }
    return exit_ok;
}

const Command command =
    make_command<ExplainOptions>("explain", "Show the loops and regions after each step, and why a step is refused",
                                 explain_case, [](ExplainOptions& options) {
                                     return Flags{{"FILE", &options.file, "The case", {.required = true}},
                                                  json_flag(options.json),
                                                  options.target.target_flag(),
                                                  options.target.waive_flag()};
                                 });
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
