#include "oracles/halide/library/sharing.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

namespace loopsmith::halide {
namespace {

namespace H = Halide::Internal;

struct Accesses : H::IRVisitor {
    using IRVisitor::visit;
    void visit(const H::Load* load) override {
        loaded[load->name] |= load->type.is_vector();
        IRVisitor::visit(load);
    }
    void visit(const H::Store* store) override {
        if (!own.contains(store->name)) stored.insert(store->name);
        IRVisitor::visit(store);
    }
    void visit(const H::Allocate* allocate) override {
        const auto entry = own.insert(allocate->name);
        IRVisitor::visit(allocate);
        own.erase(entry);
    }
    void visit(const H::Atomic* atomic) override {
        locks |= !atomic->mutex_name.empty();
        IRVisitor::visit(atomic);
    }
    void visit(const H::Provide* provide) override {
        unflattened = true;
        IRVisitor::visit(provide);
    }
    void visit(const H::Shuffle* shuffle) override {
        int lanes = 0;
        for (const Halide::Expr& operand : shuffle->vectors) lanes += operand.type().lanes();
        drops_lanes |= lanes > shuffle->type.lanes();
        IRVisitor::visit(shuffle);
    }

    std::map<std::string, bool> loaded;  // and whether ever as a vector
    std::set<std::string> stored;
    std::multiset<std::string> own;
    bool drops_lanes = false;
    bool locks = false;
    bool unflattened = false;
};

}  // namespace

bool may_seem_to_race(const H::For& loop, bool predicates_stores) {
    Accesses seen;
    loop.body.accept(&seen);
    if (seen.locks) return true;
    if (seen.unflattened) return predicates_stores;
    return std::ranges::any_of(seen.loaded, [&](const auto& load) {
        return seen.stored.contains(load.first) && (predicates_stores || (seen.drops_lanes && load.second));
    });
}

}  // namespace loopsmith::halide
