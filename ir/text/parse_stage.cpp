#include <fmt/format.h>

#include "ir/names.h"
#include "ir/text/parse_expr.h"
#include "ir/text/parse_lines.h"

namespace loopsmith {
namespace {

class StageParser {
public:
    StageParser(Tokens& tokens, const Program& program) : tokens_(tokens), program_(program) {}

    Stage parse() {
        stage_.line = {tokens_.peek().line};
        if (tokens_.at("update") && !tokens_.after_next().at("[")) {
            tokens_.take();
            stage_.kind = StageKind::Update;
            stage_.name = tokens_.name("the update's name");
            tokens_.expect(":");
        }
        do {
            parse_target();
        } while (tokens_.accept(","));
        stage_.kind == StageKind::Update ? parse_update() : parse_definition();
        return std::move(stage_);
    }

private:
    void parse_target() {
        const std::string name = tokens_.name("a declaration, a stage or a step");
        const Tensor* tensor = program_.find_tensor(name);
        if (tensor == nullptr) tokens_.fail(fmt::format("`{}` is not declared as an input, temp or output", name));
        std::vector<Expr> index = parse_indices(tokens_, program_);
        if (index.size() != tensor->shape.size()) {
            tokens_.fail(fmt::format("`{}` has {} dimensions, not {}", name, tensor->shape.size(), index.size()));
        }
        if (!targets_.empty() && index != stage_.index) tokens_.fail("the tensors of a tuple need the same indices");
        stage_.index = std::move(index);
        stage_.tensors.push_back(name);
        targets_.push_back(tensor);
    }

    void parse_definition() {
        stage_.name = stage_.tensor();
        const std::string remedy =
            fmt::format("to change `{0}`, define it first, then write `update NAME: {0}[...] = ...`", stage_.name);
        for (std::size_t dimension = 0; dimension < stage_.index.size(); ++dimension) {
            const Expr& index = stage_.index[dimension];
            if (index->op != Op::Var) tokens_.fail("a definition's indices must be plain iterators; " + remedy);
            stage_.spatial.push_back({index->name, targets_.front()->shape[dimension]});
        }
        if (compound_assignment()) tokens_.fail("a definition takes `=`; " + remedy);
        tokens_.expect("=");
        parse_reducer();
        parse_values();
        if (tokens_.accept("where")) stage_.where = expression(Scalar::Bool);
        if (tokens_.accept("from")) stage_.start = expression(targets_.front()->type);
    }

    void parse_reducer() {
        using enum StageKind;
        for (const StageKind kind : {Sum, Prod, MaxOf, MinOf, Fold}) {
            if (!tokens_.at(to_string(kind)) || !tokens_.after_next().at("(")) continue;
            stage_.kind = kind;
            tokens_.take();
            tokens_.take();
            tokens_.list_until(")", [&] { parse_iterator(); });
            return;
        }
    }

    void parse_update() {
        if (const auto op = compound_assignment(); op && targets_.size() == 1) {
            tokens_.take();
            const Scalar type = targets_.front()->type;
            stage_.values = {binary(*op, read(stage_.tensor(), type, stage_.index), expression(type))};
        } else {
            tokens_.expect("=");
            parse_values();
        }
        if (tokens_.accept("for")) {
            do {
                parse_iterator();
            } while (tokens_.accept(","));
        }
        if (tokens_.accept("where")) stage_.where = expression(Scalar::Bool);

        for (std::size_t dimension = 0; dimension < stage_.index.size(); ++dimension) {
            const Expr& index = stage_.index[dimension];
            if (index->op != Op::Var || program_.find_size(index->name) != nullptr ||
                find_named(stage_.reduce, index->name) != nullptr) {
                continue;
            }
            stage_.spatial.push_back({index->name, targets_.front()->shape[dimension]});
        }
    }

    [[nodiscard]] std::optional<Op> compound_assignment() const {
        if (tokens_.at("+=")) return Op::Add;
        if (tokens_.at("-=")) return Op::Sub;
        if (tokens_.at("*=")) return Op::Mul;
        return std::nullopt;
    }

    void parse_values() {
        for (const Tensor* target : targets_) {
            if (!stage_.values.empty()) tokens_.expect(",");
            stage_.values.push_back(expression(target->type));
        }
    }

    void parse_iterator() {
        std::string name = tokens_.name("an iterator");
        tokens_.expect("<");
        stage_.reduce.push_back({std::move(name), parse_expr(tokens_, program_, Scalar::I32, Precedence::Sum)});
    }

    Expr expression(Scalar type) {
        const auto running = stage_.kind == StageKind::Fold ? std::optional(targets_.front()->type) : std::nullopt;
        return parse_expr(tokens_, program_, type, Precedence::If, running);
    }

    Tokens& tokens_;
    const Program& program_;
    Stage stage_;
    std::vector<const Tensor*> targets_;
};

}  // namespace

Stage parse_stage(Tokens& tokens, const Program& program) { return StageParser(tokens, program).parse(); }

}  // namespace loopsmith
