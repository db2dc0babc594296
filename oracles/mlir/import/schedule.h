#pragma once

#include "ir/outline.h"
#include "ir/steps/mlir_rewrites.h"
#include "oracles/mlir/import/source.h"

namespace loopsmith::mlir_target {

// Reads the transform ops of a report as steps. A handle is followed symbolically: nothing is applied.
class ScheduleReader {
public:
    using Ref = std::shared_ptr<Entity>;
    using Handle = std::vector<Ref>;
    using Names = std::vector<std::string>;

    explicit ScheduleReader(Source& source) : source_(source), outline_(source.subject.program) {}

    // Follows the words of the RUN lines up to the lowering. With none, the entry point alone runs.
    void read(const std::vector<CodeBlock>& blocks);

private:
    using Kind = Entity::Kind;

    // schedule.cpp
    static std::vector<std::pair<std::string, int>> run_words(const std::vector<CodeBlock>& blocks);
    [[nodiscard]] const Node* find_sequence(std::string_view name) const;
    void read_entry(const std::string& name, bool must_exist);
    std::vector<Handle> read_block(const Node& owner, const std::vector<Handle>& arguments);
    std::vector<Handle> operands_of(const Node& node);
    void give(const Node& node, std::size_t result, const Handle& ops);
    void give_all(const Node& node, const std::vector<Handle>& results);
    void read_op(const Node& node);
    bool read_navigation(const Node& node, std::string_view name);
    Ref parent_of(const Node& node, Ref op);
    void add(const Node& node, Step step);
    static Arg flag(const Node& node, std::string_view name);
    static Step with_flags(const Node& node, Step step);
    Ref other(const Node& node);
    Ref add_entity(Entity entity, const Ref& neighbour, bool is_after);

    // passes.cpp
    bool read_whole_program(const Node& node, std::string_view name);
    void read_patterns(const Node& node);
    Step pass_step(const Node& node, const MlirRewrite& pass);
    void add_pass(const Node& node, const std::string& name);
    [[nodiscard]] std::string last_stage() const;
    void bufferize();

    // transforms.cpp
    Ref wrap_in_loop(const Ref& op, std::string name, std::string kind);
    void decompose(const Node& node, const Ref& init, const std::string& before);
    const OutlineStage& stage_of(const Node& node, const Ref& op);
    Integers constants(const Node& node, std::string_view attribute);
    static const std::string& iterator_at(const Node& node, const Ref& op, std::int64_t axis);
    const OutlineLoop& inner_loop(const Node& node, const Ref& op, std::int64_t axis);
    Integers per_iterator(const Node& node, const Ref& op, std::string_view attribute);
    void reorder(const Node& node, const Ref& op, const Names& order);
    Names tile(const Node& node, const Ref& op, const Integers& sizes, Integers order);
    void read_tile(const Node& node, const Ref& op);
    void read_forall(const Node& node, const Ref& op);
    void read_fuse(const Node& node, const Ref& op);
    void read_fuse_into(const Node& node, const Ref& op);
    void read_interchange(const Node& node, const Ref& op);
    void read_split(const Node& node, const Ref& op);
    void read_split_reduction(const Node& node, const Ref& op);
    void read_tile_reduction(const Node& node, const Ref& op);
    Handle add_operands(const Ref& op, const std::string& kind);
    std::vector<std::size_t> operand_order(const Node& node, const Ref& op);
    void read_pad(const Node& node, const Ref& op);
    void read_pad_domain(const Node& node, const Ref& op);
    void read_pack(const Node& node, const Ref& op);
    void read_pack_greedily(const Node& node, const Ref& op);
    Ref as_operand(const Node& node, const Ref& op);
    void read_on_operand(const Node& node, const Ref& target);
    void read_vectorize(const Node& node, const Ref& op);
    void keep_within(const Node& node, const Ref& op, const std::string& iterator, std::int64_t lanes);
    void read_replacement(const Node& node, const Ref& op);
    void read_on_loop(const Node& node, const Ref& loop);

    Source& source_;
    Outline outline_;
    Ref root_ = std::make_shared<Entity>(Entity{Kind::Function, "builtin.module"});
    std::map<ValueId, Handle> handles_;
    bool wants_buffers_ = false;
    bool has_buffers_ = false;
    int depth_ = 0;
};

inline std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }
// What only leads to LLVM, or checks the script itself.
bool is_lowering(std::string_view name);

}  // namespace loopsmith::mlir_target
