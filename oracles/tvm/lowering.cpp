#include "oracles/tvm/lowering.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "ir/names.h"
#include "oracles/tvm/expressions.h"
#include "oracles/tvm/nodes.h"

namespace loopsmith::tvm {
namespace {

// They change only thread bindings, GPU and DSP memory, and float types that no case has.
constexpr std::string_view idle_on_cpu[] = {"LowerCrossThreadReduction",
                                            "LiftThreadBinding",
                                            "ManifestSharedMemoryLocalStage",
                                            "LowerAutoCopy",
                                            "UnifyThreadBinding",
                                            "InjectPermutedLayout",
                                            "TransformMmaBufferLayout",
                                            "BF16ComputeLegalize",
                                            "FP8ComputeLegalize",
                                            "VerifyVTCMLimit",
                                            "LowerVtcmAlloc",
                                            "VerifyMemory",
                                            "AnnotateEntryFunc",
                                            "ThreadSync",
                                            "InferFragment",
                                            "LowerThreadAllreduce",
                                            "MergeSharedMemoryAllocations"};

// These make what the passes above act on.
bool wakes_idle_passes(const Step& step) {
    return has_item(std::array{"tvm.bind", "tvm.read_at", "tvm.write_at"}, step.name());
}

bool ends_loops(const Pass& pass) { return pass.name == "SplitHostDevice" || pass.name == "MakePackedAPI"; }

Argument settings(std::initializer_list<std::pair<std::string_view, Argument>> entries) {
    std::vector<Value> values;
    std::vector<std::string> texts;
    for (const auto& [key, entry] : entries) {
        values.insert(values.end(), {key, entry.value});
        texts.push_back(fmt::format("\"{}\": {}", key, entry.text));
    }
    return {call("ffi.Map", values), fmt::format("{{{}}}", fmt::join(texts, ", "))};
}

// The one of `pipeline_switches` that the option turns on, or "".
std::string_view switch_for(std::string_view passes) {
    if (!passes.starts_with("no_")) return "";
    return *std::ranges::find_if(pipeline_switches,
                                 [&](std::string_view name) { return name.contains(passes.substr(3)); });
}

}  // namespace

Argument pass_settings(const Case& subject) {
    const std::string_view passes = subject.option("tvm.passes");
    if (!switch_for(passes).empty()) return settings({{switch_for(passes), true}});
    if (passes == "partition") return settings({{"s_tir.LoopPartition", settings({{"partition_const_loop", true}})}});
    if (passes == "auto_unroll") return settings({{"tirx.UnrollLoop", settings({{"auto_max_step", 16}})}});
    if (passes == "unroll_local") return settings({{"tirx.UnrollLoop", settings({{"unroll_local_access", true}})}});
    if (passes == "unroll_hinted") {
        return settings({{"s_tir.LoopPartition", settings({{"unroll_loop_with_partition_hint_no_interval", true},
                                                           {"no_unroll_loop_with_extent_one", true}})}});
    }
    if (passes == "predicate") return settings({{"tirx.enable_buffer_level_predication", true}});
    if (passes == "keep_trivial_loops") return settings({{"tirx.debug_keep_trivial_loop", true}});
    if (passes == "simplify_more") {
        return settings({{"tirx.StmtSimplify", settings({{"transitively_prove_inequalities", true},
                                                         {"convert_boolean_to_and_of_ors", true},
                                                         {"apply_constraints_to_boolean_branches", true}})}});
    }
    return settings({});
}

Argument target_settings(std::string_view llvm_option) {
    const Argument llvm = Argument::quoted("llvm");
    if (llvm_option == "O0") return settings({{"kind", llvm}, {"opt-level", 0}});
    if (llvm_option == "host") {
        return settings({{"kind", llvm}, {"mcpu", Argument::quoted(call("target.llvm_get_system_cpu").text())}});
    }
    return settings({{"kind", llvm}});
}

Lowering::Lowering(const Installation& installation, const Case& subject, std::string_view llvm_option)
    : passes_(&installation.pipelines.find(switch_for(subject.option("tvm.passes")))->second),
      needs_every_pass_(std::ranges::any_of(subject.steps, wakes_idle_passes)) {
    // Making a target starts LLVM, which takes longer than many a case.
    static auto& targets = *new std::map<std::string, Value, std::less<>>;
    Value& target = targets[std::string(llvm_option)];
    if (target.is_none()) {
        const Value device = call("target.Target", {target_settings(llvm_option).value});
        target = call("target.WithHost", {device, device});
    }
    target_ = target;
    constexpr int default_level = 2;
    try {
        context_ =
            call("transform.PassContext", {default_level, array(), array(), array(), pass_settings(subject).value});
    } catch (const Error& error) {
        throw Unstatable(fmt::format("this TVM lacks the pass setting: {}", error.what()));
    }
    call("transform.EnterPassContext", {context_});
}

Lowering::~Lowering() { call("transform.ExitPassContext", {context_}); }

Value Lowering::run(const Pass& pass, const Value& module) {
    current_pass_ = pass.name;
    return call("transform.RunPass", {pass.pass, module});
}

Value Lowering::bind_target(const Value& module) {
    return run({"BindTarget", call("tirx.transform.BindTarget", {target_})}, module);
}

Value Lowering::to_loops(Value module) {
    module = bind_target(module);
    for (const Pass& pass : *passes_) {
        if (ends_loops(pass)) break;
        if (needs_every_pass_ || !has_item(idle_on_cpu, pass.name)) module = run(pass, module);
    }
    return module;
}

void Lowering::trace(Value module, AfterPass after_pass) {
    module = bind_target(module);
    for (const Pass& pass : *passes_) {
        if (ends_loops(pass)) break;
        module = run(pass, module);
        after_pass(pass.name, module);
    }
}

Value Lowering::to_machine_code(Value module) {
    module = bind_target(module);
    for (const Pass& pass : *passes_) module = run(pass, module);
    current_pass_ = "CodeGenLLVM";
    return call("target.build.llvm", {module, target_["host"]});
}

double unrolled_copies(const Value& statement) {
    double most = 1;
    for (const Value& child : children_of(statement)) most = std::max(most, unrolled_copies(child));
    if (statement.kind() != "For" || statement["kind"].integer() < VectorizedFor) return most;
    return most * static_cast<double>(constant_of(statement["extent"]).value_or(1));
}

}  // namespace loopsmith::tvm
