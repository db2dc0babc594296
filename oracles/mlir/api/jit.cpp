#include "oracles/mlir/api/jit.h"

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <mlir/ExecutionEngine/CRunnerUtils.h>
#include <mlir/ExecutionEngine/ExecutionEngine.h>

namespace loopsmith::mlir_target {

Jit::Jit(const Module& module, const std::string& function, void* (*allocate)(std::size_t), bool quick) {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    mlir::ExecutionEngineOptions options;
    options.enableGDBNotificationListener = false;
    options.enablePerfNotificationListener = false;
    // The engine takes the level from the machine, and ignores the one in its options.
    auto host = llvm::cantFail(llvm::orc::JITTargetMachineBuilder::detectHost());
    if (quick) host.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
    auto engine = llvm::expectedToOptional(
        mlir::ExecutionEngine::create(module.operation(), options, llvm::cantFail(host.createTargetMachine())));
    if (!engine) return;
    engine_ = std::move(*engine);
    engine_->registerSymbols([&](llvm::orc::MangleAndInterner name) {
        using llvm::orc::ExecutorSymbolDef;
        return llvm::orc::SymbolMap{
            {name("malloc"), ExecutorSymbolDef::fromPtr(allocate, llvm::JITSymbolFlags::Exported)},
            {name("free"), ExecutorSymbolDef::fromPtr(
                               +[](void* /*memory*/) {}, llvm::JITSymbolFlags::Exported)},
            {name("memrefCopy"), ExecutorSymbolDef::fromPtr(&memrefCopy, llvm::JITSymbolFlags::Exported)},
        };
    });
    entry_ = llvm::expectedToOptional(engine_->lookupPacked(function)).value_or(nullptr);
}

Jit::~Jit() = default;

}  // namespace loopsmith::mlir_target
