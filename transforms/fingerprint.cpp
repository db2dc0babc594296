#include "transforms/fingerprint.h"

#include <absl/hash/hash.h>

namespace loopsmith::engine {
namespace {

bool has_conditions(const BoundBlock& bound) {
    const Block& block = *bound.block;
    bool found = !bound.guards.empty();
    const auto look = [&](const Expr& node) {
        found = found || (is_comparison(node->op) && is_index_arithmetic(node));
    };
    visit(block.body.where, look);
    for (const Expr& value : block.body.values) visit(value, look);
    return found;
}

class Fingerprint {
public:
    void add(const Nest& nest, bool trimmed) {
        mix(nest.size());
        for (const Node& node : nest) {
            std::visit(Overloaded{
                           [&](const Storage& storage) { add(storage.shape); },
                           [&](const std::unique_ptr<BoundBlock>& bound) { add(*bound, trimmed); },
                           [&](const std::unique_ptr<Loop>& loop) {
                               mix(loop->variable->hash, loop->extent->hash, loop->kind);
                               add(loop->body, loop->trimmed);
                           },
                       },
                       node);
        }
    }

    std::uint64_t hash = 0;

private:
    void mix(const auto&... parts) { hash = absl::HashOf(hash, parts...); }

    void add(const std::vector<Expr>& exprs) {
        for (const Expr& expr : exprs) mix(expr->hash);
    }

    void add(const BoundBlock& bound, bool trimmed) {
        add(bound.bindings);
        add(bound.block->body.values);
        mix(bound.guards.size(), trimmed && has_conditions(bound));
    }
};

}  // namespace

std::uint64_t fingerprint(const Nest& nest) {
    Fingerprint result;
    result.add(nest, false);
    return result.hash;
}

}  // namespace loopsmith::engine
