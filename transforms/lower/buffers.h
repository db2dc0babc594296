#pragma once

#include "transforms/plan.h"

namespace loopsmith::engine {

// Where each element of a tensor lies, given the storage around a point in the nest and the plan's layouts.
class Buffers {
public:
    Buffers(const Plan& plan, const Judge& judge) : plan_(plan), judge_(judge) {}

    // Appends the allocation. The storage stays in force until `close` drops it.
    void open(const Storage& storage, const Scope& scope, Body& body);
    [[nodiscard]] std::size_t open_count() const { return open_.size(); }
    void close(std::size_t keep) { open_.resize(keep); }

    [[nodiscard]] std::vector<Expr> address(const std::string& tensor, std::vector<Expr> index) const;
    // The expression with an address in each read.
    [[nodiscard]] Expr addressed(const Expr& expr) const;

private:
    [[nodiscard]] const Storage* storage_of(const std::string& tensor) const;
    [[nodiscard]] const Layout* layout_of(const std::string& tensor) const;
    [[nodiscard]] std::vector<Expr> laid_out_shape(const Layout& layout, const std::vector<Expr>& shape) const;

    const Plan& plan_;
    const Judge& judge_;
    std::vector<const Storage*> open_;
};

}  // namespace loopsmith::engine
