#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/case.h"
#include "ir/function_ref.h"
#include "oracles/tvm/installation.h"
#include "oracles/tvm/schedule.h"

namespace loopsmith::tvm {

// What a case's options ask of the passes and of LLVM, as dictionaries.
Argument pass_settings(const Case& subject);
Argument target_settings(std::string_view llvm_option);

// The passes of `tvm.compile`, under a case's settings for as long as it lives. Any of them may throw Error.
class Lowering {
public:
    using AfterPass = FunctionRef<void(const std::string& pass, const Value& module)>;

    // Throws Unstatable.
    Lowering(const Installation& installation, const Case& subject, std::string_view llvm_option);
    Lowering(const Lowering&) = delete;
    Lowering& operator=(const Lowering&) = delete;
    ~Lowering();

    // Stops before the function gets its packed interface, and leaves out the passes that act only on GPU code.
    Value to_loops(Value module);
    // The same with every pass.
    void trace(Value module, AfterPass after_pass);
    // A runtime module.
    Value to_machine_code(Value module);

    // The pass that is running, or that failed.
    [[nodiscard]] const std::string& current_pass() const { return current_pass_; }

private:
    Value bind_target(const Value& module);
    Value run(const Pass& pass, const Value& module);

    const std::vector<Pass>* passes_;
    bool needs_every_pass_;
    Value target_;
    Value context_;
    std::string current_pass_;
};

// The most copies of one statement that unrolling and vectorizing would make.
double unrolled_copies(const Value& statement);

}  // namespace loopsmith::tvm
