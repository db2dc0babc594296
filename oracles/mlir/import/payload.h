#pragma once

#include "oracles/mlir/import/source.h"

namespace loopsmith::mlir_target {

// Reads the functions of a report as one program.
class PayloadReader {
public:
    explicit PayloadReader(Source& source)
        : source_(source), tree_(source.tree), program_(source.subject.program), values_(source) {}

    void read();

private:
    using Index = std::vector<Expr>;
    using Kind = ValueType::Kind;

    // payload.cpp
    std::string new_tensor(Role role, Scalar type, const Index& shape, const Node& node);
    static TensorTerm whole(const std::string& name, Scalar type, Index shape);
    TensorTerm new_input(Scalar type, const Index& shape, const Node& node);
    [[nodiscard]] ValueId before_casts(ValueId value) const;
    [[nodiscard]] const Node* constant_behind(ValueId value) const;
    void take_values(const Node& constant);
    void read_argument(const Node& function, std::size_t position, const std::vector<const Node*>& calls);
    void read_function(const Node& function);
    void read_op(const Node& node);
    void read_results(const Node& node);
    void read_constant(const Node& node);
    void read_empty(const Node& node);
    void narrow_inputs();
    void finish();

    // sizes.cpp
    Expr new_size(Integers given, const Node& node);
    [[nodiscard]] Expr resolved(const Expr& expr) const;
    bool settle(const Expr& extent, const Expr& needed);
    void settle_made_up(const Expr& extent, const Expr& last_index);
    void resolve_sizes();
    void align_columns();

    // views.cpp
    void read_cast(const Node& node);
    void define_view(const Node& node, Index shape, std::function<Index(const Index&)> source_index);
    void read_slice(const Node& node);
    void read_reshape(const Node& node);

    // stages.cpp
    TensorTerm& readable(ValueId value, const Node& user);
    Entity& add_stage(const Node& node, Stage stage, std::span<const ValueId> results);
    void add_map(const Node& node, const Index& shape, FunctionRef<Expr(const Index&)> body);
    void read_pad(const Node& node);
    void read_insert(const Node& node);
    std::pair<Integers, Index> tiling_of(const Node& node, const Index& plain, const Index& packed, bool packs);
    void read_pack(const Node& node);
    void read_unpack(const Node& node);
    Index loop_extents(const Node& node);
    Expr start_of(const Node& node, ValueId init, const Stage& stage);
    [[nodiscard]] bool is_structured_result(ValueId value) const;
    void read_structured(const Node& node);

    Source& source_;
    const Tree& tree_;
    Program& program_;
    Values values_;
    std::shared_ptr<Entity> function_;
    std::map<std::string, Expr> settled_;  // the sizes that follow from others
    std::set<std::string> made_up_;        // those for which the report gives no values
    std::set<std::string> results_;
    std::size_t tensor_count_ = 0;
};

}  // namespace loopsmith::mlir_target
