#pragma once

#include <Halide.h>

#include <vector>

#include "oracles/halide/bindings.h"

// Halide's expressions as the checked machine's. All of these may throw Unknown.
namespace loopsmith::halide {

Type type_of(const Halide::Type& type);
Expr converted(Expr value, Type type);

// Whether the call reads a field of a buffer, other than the min, max, extent or stride of a dimension.
bool unpacks_buffer(const Halide::Internal::Call& call);

class ExpressionLifter {
public:
    explicit ExpressionLifter(Bindings& names) : names_(names) {}

    Expr expr(const Halide::Expr& value);
    std::vector<Expr> exprs(const std::vector<Halide::Expr>& values);

private:
    template <typename Binary>
    Expr pair(Op op, const Halide::Expr& value);
    Expr reinterpreted(const Halide::Expr& value, Type type);
    Expr element(const Halide::Internal::Call& call, Type type);
    [[nodiscard]] Expr accessor(const Halide::Internal::Call& call) const;
    Expr shift(const Halide::Internal::Call& call, Type type);
    Expr call(const Halide::Internal::Call& call, Type type);

    Bindings& names_;
};

}  // namespace loopsmith::halide
