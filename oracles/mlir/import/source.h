#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ir/case.h"
#include "ir/error.h"
#include "oracles/import/reader.h"
#include "oracles/mlir/api/module.h"

// What the parts of the importer share.
namespace loopsmith::mlir_target {

// An op that a transform handle can point to, in the case's terms.
struct Entity {
    enum class Kind : std::uint8_t {
        Function,
        Stage,
        Init,     // of `stage`, and not yet a stage of its own
        Loop,     // `name`, of `stage`
        Operand,  // the pad, pack or unpack of the tensor `name`, at `stage`
        Other,    // nothing that a step can name
    };

    Kind kind = Kind::Other;
    std::string op;
    std::string stage;
    std::string name;
    std::vector<std::string> axes;  // the stage's iterators, in the op's order; empty where it has none
    std::vector<Expr> reads;        // one per input of the op
    std::vector<std::shared_ptr<Entity>> producers;  // one per operand, or null
    std::shared_ptr<Entity> parent;                  // the loop or function around it
    const Node* node = nullptr;                      // if the report wrote it
    std::set<std::string> tags;
};

// A report on its way to being a case.
struct Source {
    const Tree& tree;
    Case subject;
    std::vector<Change> changes;
    std::vector<std::shared_ptr<Entity>> entities;  // that exist now, in the order of a post-order walk
    bool is_on_buffers = false;

    // Each is listed once per line.
    void note(const Node& node, std::string message);
    void set_option(const std::string& name, const std::string& value);
};

[[noreturn]] inline void cannot_state(const Node& node, std::string_view why) {
    throw UserError(fmt::format("{}: {}", node.name, why), node.line);
}

// A tensor, as a function of its index.
struct TensorTerm {
    Scalar type = Scalar::I32;
    std::vector<Expr> shape;
    std::function<Expr(const std::vector<Expr>&)> at;  // null if its contents are undefined
    std::shared_ptr<Entity> producer;
};

// The values of a function, as expressions. A scalar is read when something needs it.
class Values {
public:
    explicit Values(Source& source) : source_(source) {}

    Expr scalar(ValueId value);
    // The numbers, with the next of `values` in place of each that is `dynamic`.
    std::vector<Expr> mixed(const Integers& numbers, std::span<const ValueId> values);
    // Throws UserError unless it is known, with the line of `user`.
    TensorTerm& tensor(ValueId value, const Node& user);
    // The case's type for a value or its elements. `index` is i32.
    Scalar element_type(ValueId value, const Node& user);

    std::map<ValueId, Expr> scalars;
    std::map<ValueId, TensorTerm> tensors;
    std::vector<Expr> iterators;  // of the structured op that is being read

private:
    Expr read_op(const Node& node, ValueId result);
    Expr read_constant(const Node& node, Scalar type);
    Expr read_comparison(const Node& node);
    Expr read_conversion(const Node& node, Scalar type);

    Source& source_;
};

// Integer arithmetic on indices, which folds constants.
Expr folded(Op op, const Expr& left, const Expr& right);
Expr index_of(const AffineTerm& term, const std::vector<Expr>& inputs);
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace loopsmith::mlir_target
