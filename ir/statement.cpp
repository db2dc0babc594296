#include "ir/statement.h"

#include <array>
#include <utility>

namespace loopsmith {

std::string_view to_string(LoopKind kind) {
    constexpr std::array names{"serial", "unrolled", "vectorized", "parallel"};
    return names[std::to_underlying(kind)];
}

void visit(const Body& body, FunctionRef<void(const Statement&)> visitor) {
    for (const Statement& statement : body) {
        visitor(statement);
        if (const auto* loop = std::get_if<For>(&statement)) visit(loop->body, visitor);
        if (const auto* branch = std::get_if<IfThen>(&statement)) {
            visit(branch->then_body, visitor);
            visit(branch->else_body, visitor);
        }
    }
}

}  // namespace loopsmith
