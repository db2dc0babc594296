#include <algorithm>
#include <numeric>

#include "oracles/tvm/nodes.h"
#include "oracles/tvm/primitives.h"

namespace loopsmith::tvm {
namespace {

void split_by(const Application& app, const std::vector<Argument>& factors) {
    const std::vector halves{app.step.word("outer"), app.step.word("inner")};
    const auto made =
        app.schedule.apply("split", {app.loop(), factors, app.unit_iterators(), Argument::implied(false)}, halves);
    for (const std::size_t half : {1, 0}) app.names.name_loop(app.step.stage, halves[half], made.at(half));
}

Argument factor_of(const Step& step) {
    const auto* factor = std::get_if<std::int64_t>(&step.arg("factor"));
    if (factor == nullptr) skip_no_form("TVM splits only by constants");
    return modest(*factor);
}

void split(const Application& app) {
    const Argument factor = factor_of(app.step);
    if (app.step.word("tail") == "guard") return split_by(app, {Argument::none(), factor});
    // Given both factors, TVM refuses a product that is too small.
    const auto extent = constant_of(app.schedule.statement(app.loop())["extent"]);
    if (!extent) skip_no_form("an exact split needs a constant extent");
    split_by(app, {*extent / std::max<std::int64_t>(factor.value.integer(), 1), factor});
}

void split_into_parts(const Application& app) { split_by(app, {factor_of(app.step), Argument::none()}); }

void fuse(const Application& app) {
    const Argument loops = Argument::spread({app.loop("outer"), app.loop("inner")});
    const auto made = app.schedule.apply("fuse", {loops, app.unit_iterators()}, {app.step.word("new")});
    app.names.name_loop(app.step.stage, app.step.word("new"), made.front());
}

void reorder(const Application& app) {
    std::vector<Argument> loops;
    for (const std::string& name : app.step.words("loops")) loops.push_back(app.names.loop(app.step.stage, name));
    app.schedule.apply("reorder", {Argument::spread(loops)});
}

// TVM copies the blocks inside the loop into each piece. The first piece's take over the names.
void partition(const Application& app) {
    const Argument loop = app.loop();
    std::vector<std::string> stages;
    for (const Value& block : app.schedule.peek("get_child_blocks", loop)) {
        stages.push_back(app.names.stage_of(block).value_or(""));
    }
    std::vector<Argument> lengths;
    for (const std::int64_t length : app.step.integers("lengths")) lengths.push_back(modest(length));
    lengths.push_back(Argument::none());
    const Argument first =
        app.schedule.apply("loop_partition", {loop, lengths, app.unit_iterators()}, {app.step.word("v")}).front();
    app.names.name_loop(app.step.stage, app.step.word("v"), first);
    const auto copies = app.schedule.apply("get_child_blocks", {first}, stages);
    for (std::size_t child = 0; child < std::min(copies.size(), stages.size()); ++child) {
        if (!stages[child].empty()) app.names.name_block(stages[child], copies[child]);
    }
}

void merge(const Application& app) {
    const std::string other = app.step.word("stage");
    const Argument loops = Argument::spread({app.loop(), app.names.loop(other, app.step.word("w"))});
    const Argument merged = app.schedule.apply("merge", {loops}, {app.step.word("v")}).front();
    app.names.name_loop(app.step.stage, app.step.word("v"), merged);
    app.names.name_loop(other, app.step.word("w"), merged);
}

void add_unit_loop(const Application& app) {
    const Argument around = app.step.has("v") ? app.loop() : app.block();
    const auto made = app.schedule.apply("add_unit_loop", {around}, {app.step.word("new")});
    app.names.name_loop(app.step.stage, app.step.word("new"), made.front());
}

void annotate(const Application& app) {
    constexpr std::int64_t most_unrolled = 512;
    const std::int64_t value = std::clamp<std::int64_t>(app.step.integer("value"), 0, most_unrolled);
    app.schedule.apply("annotate", {app.loop(), Argument::quoted("pragma_" + app.step.word("key")), value});
}

// The statements in a sequence once it is lowered, when a block with no guard gives its init and its body.
std::size_t lowered_length(const Value& sequence) {
    std::size_t length = 0;
    for (const Value& child : children_of(sequence)) {
        const bool opens = child.kind() == "SBlockRealize" && constant_of(child["predicate"]) == 1;
        length += opens ? children_of(child["block"]).size() : 1;
    }
    return length;
}

void software_pipeline(const Application& app) {
    const Value body = app.schedule.statement(app.loop())["body"];
    if (body.kind() != "SeqStmt") skip_no_form("a pipeline needs a loop with several statements");
    const std::size_t count = lowered_length(body);
    constexpr std::int64_t last_stage = 8;
    std::vector<std::int64_t> stages = app.step.integers("stages");
    if (stages.empty() || std::ranges::min(stages) < 0 || std::ranges::max(stages) > last_stage)
        skip_no_form("a pipeline's stages go from 0 to 8");
    stages.resize(count, std::int64_t{stages.back()});
    std::vector<std::int64_t> plain(count);
    std::iota(plain.begin(), plain.end(), 0);
    std::vector<std::int64_t> order = app.step.integers("order");
    while (order.size() < count) order.push_back(std::ssize(order));
    if (!std::ranges::is_permutation(order, plain)) skip_no_form("the order does not suit the loop's statements");
    app.schedule.apply("annotate", {app.loop(), Argument::quoted("software_pipeline_stage"), modest(stages)});
    app.schedule.apply("annotate", {app.loop(), Argument::quoted("software_pipeline_order"), modest(order)});
}

void bind(const Application& app) { app.schedule.apply("bind", {app.loop(), Argument::quoted("vthread.x")}); }

void on_loop(const Application& app) { app.schedule.apply(app.method(), {app.loop()}); }

void on_block(const Application& app) { app.schedule.apply(app.method(), {app.block()}); }

void place(const Application& app) {
    const bool keeps_unit_loops = app.subject.option("tvm.unit_loops") == "keep";
    const Argument index =
        app.subject.option("tvm.insert") == "last" ? Argument::implied(-1) : Argument(-2, "index=-2");
    app.schedule.apply(app.method(), {app.block(), app.names.loop(app.step.word("stage"), app.step.word("v")),
                                      Argument::flag("preserve_unit_loops", keeps_unit_loops, false), index});
}

void decompose(const Application& app) { app.add_stage(app.method(), {app.block(), app.loop()}); }

void fuse_epilogue(const Application& app) {
    app.schedule.apply(app.method(), {app.block(), app.names.block(app.step.word("stage"))});
}

void reorder_iterators(const Application& app) {
    app.schedule.apply(app.method(), {app.block(), modest(app.step.integers("order"))});
}

void blockize(const Application& app) {
    app.add_stage("blockize", {app.loop(), app.unit_iterators()});
    app.names.inherit_loops(app.step.word("new"), app.step.stage);
}

void blockize_blocks(const Application& app) {
    const std::vector blocks{app.block(), app.names.block(app.step.word("stage"))};
    if (blocks[0].text == blocks[1].text) skip_no_form("the two stages are one");
    app.add_stage("blockize", {blocks, app.unit_iterators()});
}

constexpr Primitive primitives[] = {
    {"split", split},
    {"fuse", fuse},
    {"reorder", reorder},
    {"partition", partition},
    {"merge", merge},
    {"unroll", on_loop},
    {"vectorize", on_loop},
    {"parallel", on_loop},
    {"compute_at", place},
    {"reverse_compute_at", place},
    {"compute_inline", on_block},
    {"reverse_compute_inline", on_block},
    {"decompose_reduction", decompose},
    {"decompose_padding", decompose},
    {"tvm.split", split_into_parts},
    {"tvm.add_unit_loop", add_unit_loop},
    {"tvm.annotate", annotate},
    {"tvm.software_pipeline", software_pipeline},
    {"tvm.bind", bind},
    {"tvm.reorder_block_iter_var", reorder_iterators},
    {"tvm.fuse_reduction_epilogue", fuse_epilogue},
    {"tvm.blockize", blockize},
    {"tvm.blockize_blocks", blockize_blocks},
};

}  // namespace

std::span<const Primitive> loop_primitives() { return primitives; }

}  // namespace loopsmith::tvm
