#include "oracles/mlir/lowering.h"

#include <algorithm>
#include <array>

namespace loopsmith::mlir_target {
namespace {

constexpr const char* first_pass_to_llvm = "scf-forall-to-for";

std::string with_options(std::string_view pass, std::string_view options) {
    return options.empty() ? std::string(pass) : fmt::format("{}{{{}}}", pass, options);
}

void run_pass(Scheduler& scheduler, std::string_view pass, std::string_view options = "") {
    scheduler.run({Action::Kind::Passes, std::string(pass), with_options(pass, options)});
}

void run_function_pass(Scheduler& scheduler, std::string_view pass, std::string_view options = "") {
    scheduler.run({Action::Kind::Passes, std::string(pass), fmt::format("func.func({})", with_options(pass, options))});
}

// Neither op bufferizes. `results` names the ops that the lowering makes.
void lower_packing(Scheduler& scheduler, std::string_view kind, std::string_view attributes,
                   std::initializer_list<std::string_view> results) {
    if (!scheduler.module().holds(fmt::format("linalg.{}", kind))) return;
    TransformOps ops = scheduler.ops();
    const std::string handle = ops.match_all(fmt::format("linalg.{}", kind));
    ops.untracked(
        fmt::format("structured.lower_{0} {1}{2} : (!transform.op<\"linalg.{0}\">) -> (!transform.op<\"{3}\">)", kind,
                    handle, attributes, fmt::join(results, "\">, !transform.op<\"")));
    scheduler.run(ops);
}

void lower_vectors(Scheduler& scheduler) {
    if (scheduler.module().holds("vector.mask")) run_function_pass(scheduler, "lower-vector-mask");
    if (scheduler.module().holds("vector.multi_reduction")) {
        const bool is_parallel = scheduler.subject().option("mlir.multi_reduction") == "inner_parallel";
        run_function_pass(scheduler, "lower-vector-multi-reduction",
                          is_parallel ? "lowering-strategy=inner-parallel" : "lowering-strategy=inner-reduction");
    }
}

}  // namespace

void lower_packs(Scheduler& scheduler, bool always_reshape) {
    lower_packing(scheduler, "pack", always_reshape ? " {lowerPadLikeWithInsertSlice = false}" : "",
                  {"tensor.pad", "tensor.expand_shape", "linalg.transpose"});
    lower_packing(scheduler, "unpack", always_reshape ? " {lowerUnpadLikeWithExtractSlice = false}" : "",
                  {"tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice"});
}

void bufferize(Scheduler& scheduler, std::string_view options) {
    lower_packs(scheduler, false);
    lower_vectors(scheduler);
    // With no alignment, an allocation ends at its guard page.
    run_pass(scheduler, "one-shot-bufferize",
             fmt::format("bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map "
                         "allow-return-allocs-from-loops buffer-alignment=0{}{}",
                         options.empty() ? "" : " ", options));
    scheduler.mark_bufferized();
}

void lower_to_loops(Scheduler& scheduler) {
    if (scheduler.script().is_bufferized) {
        lower_vectors(scheduler);
    } else {
        bufferize(scheduler);
    }
    run_pass(scheduler, "convert-linalg-to-loops");
    if (has_affine_loops(scheduler.module())) run_pass(scheduler, "lower-affine");
}

bool has_affine_loops(const Module& module) {
    return std::ranges::any_of(std::array{"affine.for", "affine.parallel", "affine.load", "affine.store", "affine.if"},
                               [&](const char* op) { return module.holds(op); });
}

void lower_to_llvm(Scheduler& scheduler) {
    for (const std::string_view pass :
         {first_pass_to_llvm, "affine-expand-index-ops", "convert-vector-to-scf", "lower-affine",
          "expand-strided-metadata", "lower-affine", pass_to_branches, "convert-vector-to-llvm", "arith-expand",
          "convert-to-llvm", "reconcile-unrealized-casts"}) {
        run_pass(scheduler, pass);
    }
}

bool has_left_loops(const Script& script) {
    return std::ranges::count(script.actions, first_pass_to_llvm, &Action::text) > 0;
}

}  // namespace loopsmith::mlir_target
