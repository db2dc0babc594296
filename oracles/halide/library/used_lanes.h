#pragma once

#include <Halide.h>

#include <string>
#include <vector>

namespace loopsmith::halide {

// Which lanes of its operand at this position a shuffle passes on.
inline std::vector<bool> used_lanes(const Halide::Internal::Shuffle& shuffle, std::size_t position) {
    int first = 0;
    for (std::size_t before = 0; before < position; ++before) first += shuffle.vectors[before].type().lanes();
    std::vector<bool> used(shuffle.vectors[position].type().lanes());
    for (const int index : shuffle.indices) {
        if (index >= first && index - first < std::ssize(used)) used[index - first] = true;
    }
    return used;
}

// Which lanes of its value the body of a Let or LetStmt uses.
std::vector<bool> used_lanes(const auto& let) {
    struct Finder : Halide::Internal::IRVisitor {
        std::string name;
        std::vector<bool> used;

        using IRVisitor::visit;
        void visit(const Halide::Internal::Variable* variable) override {
            if (variable->name == name) used.assign(used.size(), true);
        }
        void visit(const Halide::Internal::Shuffle* shuffle) override {
            for (std::size_t position = 0; position < shuffle->vectors.size(); ++position) {
                const auto* variable = shuffle->vectors[position].as<Halide::Internal::Variable>();
                if (variable == nullptr || variable->name != name) {
                    shuffle->vectors[position].accept(this);
                    continue;
                }
                const std::vector<bool> passed = used_lanes(*shuffle, position);
                for (std::size_t lane = 0; lane < used.size(); ++lane) used[lane] = used[lane] || passed[lane];
            }
        }
    } finder;
    finder.name = let.name;
    finder.used.resize(let.value.type().lanes());
    let.body.accept(&finder);
    return finder.used;
}

}  // namespace loopsmith::halide
