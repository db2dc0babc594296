#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

[[noreturn]] void refuse_form(const Editor& edit, std::string_view cause) {
    refuse("reverse_compute_inline.form", "`{}` {}; use compute_inline on a producer instead", edit.step.stage, cause);
}

// The one place at which the consumer reads the producer's tensors.
std::vector<Expr> shared_index(const Editor& edit, const Block& producer) {
    const Block& consumer = edit.own.block();
    std::optional<std::vector<Expr>> index;
    for (const Region& read : consumer.reads) {
        if (!producer.writes_tensor(read.tensor)) continue;
        if (index && index != read.index) refuse_form(edit, "reads its producer at several places");
        index = read.index;
    }
    if (!std::ranges::is_permutation(index.value(), consumer.body.index)) {
        refuse_form(edit, "does not read its producer at a permutation of its own iterators");
    }
    return *index;
}

// The consumer's definition over the producer's iterators.
Stage folded(const Editor& edit, const Block& producer) {
    const Block& consumer = edit.own.block();
    const std::vector<Expr> index = shared_index(edit, producer);
    Stage stage = producer.body;
    std::vector<Expr> renamed(consumer.iterators.size());
    for (std::size_t dimension = 0; dimension < index.size(); ++dimension) {
        const auto own = std::ranges::find(consumer.iterators, index[dimension]->name) - consumer.iterators.begin();
        renamed[own] = producer.body.index[dimension];
        stage.spatial[producer.iterator_of(dimension)].extent = consumer.extents[own];
    }
    const auto rename = [&](const Expr& expr) { return substitute_all(expr, consumer.iterators, renamed); };
    stage.tensors = consumer.body.tensors;
    stage.values = consumer.body.values;
    std::ranges::transform(stage.values, stage.values.begin(), rename);
    std::ranges::transform(consumer.body.index, stage.index.begin(), rename);
    rewrite_stage(stage, [&](const Expr& node) {
        const auto tensor = std::ranges::find(producer.body.tensors, node->name);
        const bool is_producer = node->op == Op::Read && tensor != producer.body.tensors.end();
        return is_producer ? producer.body.values[tensor - producer.body.tensors.begin()] : Expr();
    });
    return stage;
}

// False if a waived rule leaves another reader.
bool is_sole_reader(const Editor& edit, const Unit& producer) {
    bool is_sole = true;
    for (const std::string& tensor : producer.first_leaf().block->body.tensors) {
        if (edit.plan.tensor(tensor).role == Role::Output) {
            edit.judge.object("reverse_compute_inline.other-consumer",
                              "the output `{}` must be stored; use reverse_compute_at", tensor);
        }
        for (const Unit& other : edit.plan.units) {
            if (&other == &edit.own.unit() || !other.reads(tensor)) continue;
            edit.judge.object("reverse_compute_inline.other-consumer", "`{}` reads `{}` too; use reverse_compute_at",
                              other.first_leaf().stage, tensor);
            is_sole = false;
        }
    }
    return is_sole;
}

}  // namespace

void reverse_compute_inline(Editor& edit) {
    edit.own.require_one_block("reverse_compute_inline");
    Unit& consumer = edit.own.unit();
    if (edit.own.block().body.kind != StageKind::Map) refuse_form(edit, "is not a map");
    const auto last = std::find_if(edit.plan.units.rbegin(), edit.plan.units.rend(),
                                   [&](const Unit& unit) { return consumer.reads_from(unit); });
    if (last == edit.plan.units.rend()) refuse_form(edit, "reads no stage");
    Unit& producer = *last;
    if (producer.is_unnamed()) refuse_form(edit, "reads a copy that pad_einsum or pack made");
    StagePath(edit.plan, producer.first_leaf().stage).require_one_block("reverse_compute_inline");
    const BlockRef source = producer.first_leaf().block;

    Stage stage = folded(edit, *source);
    if (stage.kind != StageKind::Map) {
        edit.judge.object("reverse_compute_inline.reduction",
                          "`{}` would apply to each term of the {} `{}`, not to its result; use "
                          "reverse_compute_at",
                          edit.step.stage, to_string(stage.kind), stage.name);
        if (stage.values.size() > 1 || stage.body()->type != source->body.body()->type)
            refuse_form(edit, "changes the type");
    }
    const bool is_sole = is_sole_reader(edit, producer);

    // The result takes the producer's loops, and the consumer's place, where its other operands are ready.
    if (consumer.computed == Computed::AtProducer) {
        consumer.computed = Computed::AtRoot;
        edit.plan.erase_marks({consumer.id, false});
    }
    const BlockRef block = make_block(std::move(stage));
    edit_leaves(producer.top, [&](Leaf& leaf) { leaf.block = block; });
    std::swap(producer.top, consumer.top);
    const std::size_t position = edit.plan.position(producer);
    edit.plan.remove(producer.id);
    if (is_sole) return;
    // The other readers still need a buffer, which nothing fills.
    Stage unwritten = source->body;
    unwritten.kind = StageKind::Map;
    unwritten.where = boolean(false);
    unwritten.values.clear();
    for (const Expr& value : source->body.values) unwritten.values.push_back(literal(0, value->type.scalar));
    edit.plan.insert(position, nest_of(unwritten.name + ".unwritten", make_block(unwritten)));
}

}  // namespace loopsmith::engine::steps
