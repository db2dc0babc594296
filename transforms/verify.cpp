#include "transforms/verify.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/error.h"
#include "ir/print.h"

namespace loopsmith::engine {
namespace {

using namespace analysis;
using namespace blocks;

// What the pieces of one block add up to.
struct Coverage {
    const BoundBlock* first;
    absl::InlinedVector<Range, 6> reached;
    double points = 0;
};

[[noreturn]] void reject(const Block& block, std::string_view fault) {
    throw InternalError(fmt::format("the verifier rejects `{}`: {}", block.body.name, fault));
}

class Verifier {
public:
    Verifier(const Program& program, const Scope& sizes) : program_(program), sizes_(sizes) {}

    void run(const Nest& storage, const Nest& nest) {
        for (const Node& node : storage) stored_.push_back(&std::get<Storage>(node));
        check_nest(nest, 1);
        for (const Coverage& coverage : coverages_) check_coverage(coverage);
    }

private:
    void check_nest(const Nest& nest, double points) {
        const std::size_t outer_storage = stored_.size();
        for (const Node& node : nest) {
            if (const auto* storage = std::get_if<Storage>(&node)) {
                stored_.push_back(storage);
            } else if (const auto* bound = std::get_if<std::unique_ptr<BoundBlock>>(&node)) {
                check_block(**bound, points);
            } else {
                const Loop& loop = *std::get<std::unique_ptr<Loop>>(node);
                const std::int64_t trips = std::max<std::int64_t>(range_of(loop.extent).high, 0);
                loops_.emplace_back(&loop, trips);
                // A stage that is placed in a loop with no trips keeps its own domain.
                check_nest(loop.body, points * static_cast<double>(std::max<std::int64_t>(trips, 1)));
                loops_.pop_back();
            }
        }
        stored_.resize(outer_storage);
    }

    [[nodiscard]] std::optional<Range> variable_range(const Expr& name) const {
        for (const auto& [loop, trips] : loops_) {
            if (loop->variable == name)
                return Range{0, trips == unbounded ? trips : std::max<std::int64_t>(trips - 1, 0)};
        }
        const Scope::Variable* size = sizes_.find(name);
        return size != nullptr ? std::optional(size->range) : std::nullopt;
    }

    [[nodiscard]] Range range_of(const Expr& expr) const {
        return analysis::range_of(expr, [&](const Expr& name) {
            const auto range = variable_range(name);
            if (!range) throw InternalError(fmt::format("the verifier finds `{}` out of scope", name->name));
            return *range;
        });
    }

    void check_block(const BoundBlock& bound, double points) {
        const Block& block = *bound.block;
        check_accesses(block);
        if (bound.bindings.size() != block.iterators.size() ||
            !std::ranges::all_of(bound.bindings, &Expr::operator bool)) {
            reject(block, "an iterator has no binding");
        }
        auto coverage = std::ranges::find_if(coverages_, [&](const Coverage& each) {
            return each.first->domain == bound.domain && each.first->block->body.name == block.body.name;
        });
        if (coverage == coverages_.end()) {
            coverage = coverages_.insert(coverage, {&bound});
            coverage->reached.resize(bound.domain.size(), {unbounded, -unbounded});
        }
        coverage->points += points;
        for (std::size_t iterator = 0; iterator < bound.domain.size(); ++iterator) {
            const Range range = range_of(bound.bindings[iterator]);
            Range& reached = coverage->reached[iterator];
            reached = {std::min(reached.low, range.low), std::max(reached.high, range.high)};
        }
    }

    void check_accesses(const Block& block) const {
        const auto check = [&](const std::vector<Region>& regions, const std::string& tensor,
                               const std::vector<Expr>& index) {
            if (std::ranges::none_of(regions,
                                     [&](auto& region) { return region.index == index && region.tensor == tensor; })) {
                reject(block, fmt::format("its regions miss an access to `{}`", tensor));
            }
        };
        const auto check_reads = [&](const Expr& expr) {
            visit(expr, [&](const Expr& node) {
                if (node->op == Op::Read) check(block.reads, node->name, node->args);
            });
        };
        const Stage& stage = block.body;
        check_reads(stage.where);
        std::ranges::for_each(stage.index, check_reads);
        std::ranges::for_each(stage.values, check_reads);
        for (const std::string& tensor : stage.tensors) {
            check(block.writes, tensor, stage.index);
            if (std::ranges::any_of(stored_, [&](const Storage* each) { return each->tensor == tensor; })) continue;
            const Tensor* declared = program_.find_tensor(tensor);
            if (declared == nullptr || declared->role == Role::Temp)
                reject(block, fmt::format("`{}` has no storage there", tensor));
        }
    }

    static void check_coverage(const Coverage& coverage) {
        const Block& block = *coverage.first->block;
        double needed = 1;
        std::optional<std::size_t> short_of;
        for (std::size_t iterator = 0; iterator < coverage.reached.size(); ++iterator) {
            const auto low = as_integer(coverage.first->domain[iterator].low);
            const auto high = as_integer(coverage.first->domain[iterator].high);
            if (!low || !high || *high < *low) return;
            needed *= static_cast<double>(*high - *low + 1);
            if (coverage.reached[iterator].low > *low || coverage.reached[iterator].high < *high) short_of = iterator;
        }
        if (short_of)
            reject(block, fmt::format("the binding of `{}` does not cover its domain", block.iterators[*short_of]));
        if (!coverage.reached.empty() && coverage.points < needed)
            reject(block, "its loops have fewer points than its domain");
    }

    const Program& program_;
    const Scope& sizes_;
    absl::InlinedVector<std::pair<const Loop*, std::int64_t>, 16> loops_;
    absl::InlinedVector<const Storage*, 16> stored_;
    std::vector<Coverage> coverages_;
};

}  // namespace

void verify(const Nest& storage, const Nest& nest, const Program& program, const Scope& sizes) {
    Verifier(program, sizes).run(storage, nest);
}

}  // namespace loopsmith::engine
