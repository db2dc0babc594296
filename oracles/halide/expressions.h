#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/halide/script.h"

namespace loopsmith::halide {

// The options that say how indices are written.
struct Style {
    Style() = default;
    explicit Style(const Case& subject)
        : likely(subject.option("halide.borders") == "likely"),
          repeat_edge(subject.option("halide.inputs") == "repeat_edge"),
          origin(subject.option("halide.origin") == "shifted" ? -3 : 0) {}

    bool likely = false;
    bool repeat_edge = false;
    int origin = 0;  // Halide's coordinate for index 0, in every Func, buffer and reduction domain
};

Term type_term(Scalar type);

// States the expressions of one stage in Halide's terms. With no stage, it states extents.
class Translator {
public:
    explicit Translator(const Program& program) : program_(program) {}
    Translator(const Program& program, const Stage& stage, std::map<std::string, Term> iterators, Style style)
        : program_(program), stage_(&stage), iterators_(std::move(iterators)), style_(style) {}

    // `acc` is this element.
    void set_accumulator(Term element) { iterators_.emplace(accumulator, std::move(element)); }

    [[nodiscard]] Term operator()(const Expr& expr) const;
    // Halide evaluates both sides of a condition, and bounds an index by intervals alone. So an index that intervals
    // do not keep inside the tensor is clamped.
    [[nodiscard]] std::vector<Term> indices(const Tensor& tensor, const std::vector<Expr>& index) const;

private:
    [[nodiscard]] Term value_of(const std::string& name) const;
    [[nodiscard]] Term read(const Expr& expr) const;
    [[nodiscard]] Term divide(const Expr& expr) const;
    [[nodiscard]] Term hinted(Term value) const;
    [[nodiscard]] bool has_repeated_edge(const Tensor& tensor, const Expr& extent) const;
    [[nodiscard]] bool stays_inside(const Expr& index, const Expr& extent) const;

    const Program& program_;
    const Stage* stage_ = nullptr;
    std::map<std::string, Term> iterators_;
    Style style_;
};

}  // namespace loopsmith::halide
