#include "oracles/mlir/api/module.h"

#include <dlfcn.h>
#include <llvm/Config/llvm-config.h>
#include <mlir/Dialect/Transform/Interfaces/TransformInterfaces.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Verifier.h>
#include <mlir/InitAllDialects.h>
#include <mlir/InitAllExtensions.h>
#include <mlir/InitAllPasses.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>

#include <map>
#include <utility>

namespace loopsmith::mlir_target {
namespace {

const mlir::DialectRegistry& registry() {
    static const mlir::DialectRegistry all = [] {
        mlir::DialectRegistry dialects;
        mlir::registerAllDialects(dialects);
        mlir::registerAllExtensions(dialects);
        mlir::registerBuiltinDialectTranslation(dialects);
        mlir::registerLLVMDialectTranslation(dialects);
        mlir::registerAllPasses();
        return dialects;
    }();
    return all;
}

int line_of(mlir::Location location) {
    const auto place = location->findInstanceOf<mlir::FileLineColLoc>();
    return place ? static_cast<int>(place.getLine()) : 0;
}

}  // namespace

struct Context::State {
    mlir::MLIRContext mlir{registry(), mlir::MLIRContext::Threading::DISABLED};
    std::map<std::string, mlir::PassManager> pipelines;
    Status first_error;

    // The first error since the last call.
    Status take_error(Status::Kind kind) {
        Status error = std::exchange(first_error, {});
        error.kind = kind;
        return error;
    }

    mlir::OwningOpRef<mlir::ModuleOp> parse(std::string_view text) {
        first_error = {};
        return mlir::parseSourceString<mlir::ModuleOp>(text, mlir::ParserConfig(&mlir, /*verifyAfterParse=*/false));
    }
};

Context::Context() : state_(std::make_unique<State>()) {
    // Canonicalization uses the patterns of every loaded dialect, so load them now: a case must not depend on the
    // cases before it.
    for (const char* dialect : {"affine", "arith", "bufferization", "cf", "func", "index", "linalg", "llvm", "math",
                                "memref", "scf", "tensor", "transform", "ub", "vector"}) {
        state_->mlir.getOrLoadDialect(dialect);
    }
    state_->mlir.printOpOnDiagnostic(false);
    state_->mlir.getDiagEngine().registerHandler([&error = state_->first_error](mlir::Diagnostic& diagnostic) {
        if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error || !error.message.empty()) return;
        error.message = diagnostic.str();
        error.line = line_of(diagnostic.getLocation());
    });
}

Context::~Context() = default;

std::string Context::version() { return LLVM_VERSION_STRING; }

std::string Context::library() {
    Dl_info info{};
    return dladdr(reinterpret_cast<void*>(&mlir::registerAllPasses), &info) != 0 ? info.dli_fname : "";
}

bool Context::has_op(const std::string& name) const { return state_->mlir.isOperationRegistered(name); }

Module::Module(const Module& other)
    : context_(other.context_), operation_(other.operation_ != nullptr ? other.operation_->clone() : nullptr) {}

Module::Module(Module&& other) noexcept
    : context_(other.context_), operation_(std::exchange(other.operation_, nullptr)) {}

Module& Module::operator=(Module other) noexcept {
    std::swap(context_, other.context_);
    std::swap(operation_, other.operation_);
    return *this;
}

Module::~Module() {
    if (operation_ != nullptr) operation_->erase();
}

Status Module::load(std::string_view text) {
    *this = Module(*context_);
    operation_ = context_->state_->parse(text).release();
    return operation_ == nullptr ? context_->state_->take_error(Status::Kind::Malformed) : verify();
}

Status Module::apply(const Action& action) {
    const std::string& pipeline = action.kind == Action::Kind::Passes ? action.text : action.shortcut;
    const Status status = pipeline.empty() ? transform(action.text) : run_passes(pipeline);
    return status.ok() ? verify() : status;
}

Status Module::verify() const {
    Context::State& state = *context_->state_;
    state.first_error = {};
    return mlir::succeeded(mlir::verify(operation_)) ? Status() : state.take_error(Status::Kind::Invalid);
}

Status Module::transform(const std::string& ops) {
    Context::State& state = *context_->state_;
    auto script =
        state.parse("transform.sequence failures(propagate) {\n^bb0(%root: !transform.any_op):\n" + ops + "}");
    if (!script) return state.take_error(Status::Kind::Malformed);
    if (mlir::failed(mlir::verify(*script))) return state.take_error(Status::Kind::Failed);

    const auto sequence = llvm::cast<mlir::transform::TransformOpInterface>(script->getBody()->front());
    const auto options = mlir::transform::TransformOptions().enableExpensiveChecks(false);
    if (mlir::succeeded(mlir::transform::applyTransforms(operation_, sequence, {}, options))) return {};
    return state.take_error(Status::Kind::Failed);
}

Status Module::run_passes(const std::string& pipeline) {
    Context::State& state = *context_->state_;
    const auto [entry, is_new] =
        state.pipelines.try_emplace(pipeline, &state.mlir, "builtin.module", mlir::PassManager::Nesting::Implicit);
    mlir::PassManager& passes = entry->second;
    if (is_new) {
        passes.enableVerifier(false);
        std::string error;
        llvm::raw_string_ostream errors(error);
        if (mlir::failed(mlir::parsePassPipeline(pipeline, passes, errors))) {
            state.pipelines.erase(entry);
            return {Status::Kind::Malformed, error};
        }
    }
    state.first_error = {};
    return mlir::succeeded(passes.run(operation_)) ? Status() : state.take_error(Status::Kind::Failed);
}

std::string Module::text() const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    operation_->print(stream);
    return text;
}

}  // namespace loopsmith::mlir_target
