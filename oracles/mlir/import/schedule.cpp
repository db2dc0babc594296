// The transform ops of a report, as steps. A handle is followed symbolically: nothing is applied.
#include <absl/strings/ascii.h>

#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "ir/outline.h"
#include "ir/steps/mlir_rewrites.h"
#include "oracles/mlir/import/source.h"

namespace loopsmith::mlir_target {
namespace {

using Ref = std::shared_ptr<Entity>;
using Handle = std::vector<Ref>;
using Names = std::vector<std::string>;
using Kind = Entity::Kind;

constexpr int deepest_include = 32;
// Stands in for an extent that is known only at run time.
constexpr std::int64_t usual_extent = 12;

std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool same_attribute(const Attribute& left, const Attribute& right) {
    return left.cells == right.cells && left.text == right.text &&
           std::ranges::equal(left.items, right.items, same_attribute);
}

bool is_pack(const Entity& op) { return op.op == "linalg.pack" || op.op == "linalg.unpack"; }

bool matches(const Node& match, const Entity& op) {
    if (const Attribute* names = match.find("ops");
        names != nullptr && std::ranges::count(names->items, op.op, &Attribute::text) == 0)
        return false;
    const bool is_structured = op.op.starts_with("linalg.") && !is_pack(op);
    const bool has_interface[] = {is_structured, is_structured || is_pack(op) || op.op == "tensor.pad",
                                  op.op.starts_with("scf.for")};
    if (match.find("interface") != nullptr && !has_interface[match.integer("interface")]) return false;
    const Attribute* wanted = match.find("op_attrs");
    return wanted == nullptr || std::ranges::all_of(wanted->items, [&](const Attribute& entry) {
               const Attribute* own = op.node != nullptr ? op.node->find(entry.text) : nullptr;
               return op.tags.contains(entry.text) || (own != nullptr && same_attribute(*own, entry.items.front()));
           });
}

bool is_within(const Entity& op, const Ref& scope) {
    return op.parent != nullptr && (op.parent == scope || is_within(*op.parent, scope));
}

// What only leads to LLVM, or checks the script itself.
bool is_lowering(std::string_view name) {
    return name.contains("conversion") || name.contains("to_llvm") || name.contains("dealloc") ||
           name.starts_with("debug.") || name == "print" || name == "verify" || name == "apply_dce" ||
           name == "structured.lower_pack" || name == "structured.lower_unpack" ||
           name.ends_with("empty_tensor_to_alloc_tensor");
}

// A step can run these passes early. In a command, they belong to the lowering.
bool is_lowering_pass(std::string_view name) {
    return name == "convert_vector_to_scf" || name.starts_with("lower_") || name.contains("expand");
}

class ScheduleReader {
public:
    explicit ScheduleReader(Source& source) : source_(source), outline_(source.subject.program) {}

    // Follows the words of the RUN lines up to the lowering. With none, the entry point alone runs.
    void read(const std::vector<CodeBlock>& blocks) {
        if (source_.is_on_buffers) {
            source_.note(*source_.entities.back()->node,
                         "the buffers are stated as tensors, which the first step bufferizes");
            bufferize();
        }
        const std::vector<std::pair<std::string, int>> words = run_words(blocks);
        const auto interprets = [](const auto& word) { return word.first.ends_with("interpreter"); };
        if (std::ranges::none_of(words, interprets)) read_entry("__transform_main", false);
        for (auto word = words.begin(); word != words.end() && !word->first.contains("to_llvm"); ++word) {
            const Node pass{.name = word->first, .line = word->second};
            if (interprets(*word)) {
                const bool is_named = words.end() - word > 2 && word[1].first == "entry_point";
                read_entry(is_named ? word[2].first : "__transform_main", is_named);
            } else if (word->first == "one_shot_bufferize") {
                wants_buffers_ = true;
            } else if (word->first == "convert_linalg_to_loops") {
                break;
            } else if (const auto passes = mlir_passes();
                       find_named(passes, word->first) != nullptr && !is_lowering_pass(word->first)) {
                add_pass(pass, word->first);
                source_.note(
                    pass, fmt::format("{} runs as a step, without any options that the command gives it", word->first));
            }
        }
    }

private:
    // Those of the first command, with `_` for `-`, and their lines.
    static std::vector<std::pair<std::string, int>> run_words(const std::vector<CodeBlock>& blocks) {
        std::vector<std::pair<std::string, int>> words;
        for (const CodeBlock& block : blocks) {
            int number = block.line - 1;
            for (const std::string_view line : lines_of(block.text)) {
                ++number;
                if (words.empty() && !line.contains("mlir-opt ")) continue;
                std::string word;
                for (const char letter : std::string(line) + ' ') {
                    if (absl::ascii_isalnum(letter) || letter == '_' || (letter == '-' && !word.empty())) {
                        word += letter == '-' ? '_' : letter;
                    } else if (!word.empty()) {
                        words.emplace_back(std::exchange(word, {}), number);
                    }
                }
                if (!line.substr(0, line.find_last_not_of(' ') + 1).ends_with('\\')) return words;
            }
        }
        return words;
    }

    [[nodiscard]] const Node* find_sequence(std::string_view name) const {
        for (const Node* node : nodes_in(source_.tree.top)) {
            if (node->name == "transform.named_sequence" && node->text("sym_name") == name) return node;
        }
        return nullptr;
    }

    void read_entry(const std::string& name, bool must_exist) {
        const Node* entry = find_sequence(name);
        for (const Node* node : nodes_in(source_.tree.top)) {
            if (entry == nullptr && !must_exist && node->name.starts_with("transform.") &&
                node->name.ends_with("sequence"))
                entry = node;
        }
        if (entry == nullptr && must_exist)
            throw UserError(fmt::format("the entry point @{} is not in the report", name));
        if (entry != nullptr) read_block(*entry, {{root_}});
    }

    // Returns what the block yields.
    std::vector<Handle> read_block(const Node& owner, const std::vector<Handle>& arguments) {
        const Block& block = owner.body();
        if (block.nodes.empty()) cannot_state(owner, "its body is not in the report");
        if (++depth_ > deepest_include || block.arguments.size() != arguments.size()) {
            cannot_state(owner, "it includes itself, or takes arguments that the report does not give");
        }
        for (std::size_t position = 0; position < arguments.size(); ++position)
            handles_[block.arguments[position]] = arguments[position];
        for (const Node& node : std::span(block.nodes).first(block.nodes.size() - 1)) read_op(node);
        --depth_;
        return operands_of(block.nodes.back());
    }

    std::vector<Handle> operands_of(const Node& node) {
        std::vector<Handle> operands;
        for (const ValueId operand : node.operands) operands.push_back(handles_[operand]);
        return operands;
    }

    void give(const Node& node, std::size_t result, const Handle& ops) {
        if (result >= node.results.size()) return;
        Handle& handle = handles_[node.results[result]];
        handle.insert(handle.end(), ops.begin(), ops.end());
    }

    void give_all(const Node& node, const std::vector<Handle>& results) {
        for (std::size_t result = 0; result < results.size(); ++result) give(node, result, results[result]);
    }

    void read_op(const Node& node) {
        for (const ValueId result : node.results) handles_[result].clear();
        const std::string_view name = node.name.substr(node.name.find('.') + 1);
        if (read_navigation(node, name) || read_whole_program(node, name)) return;
        if (is_lowering(name)) {
            source_.note(node,
                         fmt::format("{} is left out: the target lowers and checks the program itself", node.name));
            for (std::size_t result = 0; result < node.results.size(); ++result) give(node, result, {other(node)});
            return;
        }
        using Reader = void (ScheduleReader::*)(const Node&, const Ref&);
        static const std::map<std::string_view, Reader> readers = {
            {"structured.tile_using_for", &ScheduleReader::read_tile},
            {"structured.tile_using_forall", &ScheduleReader::read_forall},
            {"structured.fuse", &ScheduleReader::read_fuse},
            {"structured.fuse_into_containing_op", &ScheduleReader::read_fuse_into},
            {"structured.interchange", &ScheduleReader::read_interchange},
            {"structured.split", &ScheduleReader::read_split},
            {"structured.split_reduction", &ScheduleReader::read_split_reduction},
            {"structured.tile_reduction_using_for", &ScheduleReader::read_tile_reduction},
            {"structured.tile_reduction_using_forall", &ScheduleReader::read_tile_reduction},
            {"structured.pad", &ScheduleReader::read_pad},
            {"structured.pad_tiling_interface", &ScheduleReader::read_pad_domain},
            {"structured.pack", &ScheduleReader::read_pack},
            {"structured.pack_transpose", &ScheduleReader::read_on_operand},
            {"structured.hoist_pad", &ScheduleReader::read_on_operand},
            {"structured.rewrite_in_destination_passing_style", &ScheduleReader::read_on_operand},
            {"structured.bufferize_to_allocation", &ScheduleReader::read_on_operand},
            {"tensor.make_loop_independent", &ScheduleReader::read_on_operand},
            {"structured.vectorize", &ScheduleReader::read_vectorize},
            {"structured.generalize", &ScheduleReader::read_replacement},
            {"structured.specialize", &ScheduleReader::read_replacement},
            {"structured.decompose", &ScheduleReader::read_replacement},
            {"structured.scalarize", &ScheduleReader::read_replacement},
            {"structured.promote", &ScheduleReader::read_replacement},
            {"structured.flatten_elementwise", &ScheduleReader::read_replacement},
            {"structured.transpose_matmul", &ScheduleReader::read_replacement},
            {"structured.convert_conv2d_to_img2col", &ScheduleReader::read_replacement},
            {"loop.peel", &ScheduleReader::read_on_loop},
            {"loop.unroll", &ScheduleReader::read_on_loop},
            {"loop.coalesce", &ScheduleReader::read_on_loop},
            {"loop.fuse_sibling", &ScheduleReader::read_on_loop},
            {"loop.hoist_loop_invariant_subsets", &ScheduleReader::read_on_loop},
        };
        const auto reader = readers.find(name);
        if (reader == readers.end()) cannot_state(node, "no step stands for this transform");
        Handle targets = handles_[node.operands.at(0)];
        // A producer can move into the loop only after its reader has.
        if (name == "structured.fuse_into_containing_op") {
            std::ranges::sort(targets, std::greater(),
                              [&](const Ref& op) { return std::ranges::find(source_.entities, op); });
        }
        if (targets.empty()) source_.note(node, fmt::format("{} is left out: its handle points to no op", node.name));
        for (const Ref& op : targets) (this->*reader->second)(node, op);
    }

    // The ops that only move handles about.
    bool read_navigation(const Node& node, std::string_view name) {
        const std::vector<Handle> operands = operands_of(node);
        if (name == "structured.match") {
            if (node.find("filter_result_type") != nullptr || node.find("filter_operand_types") != nullptr)
                cannot_state(node, "a match by type is not read");
            for (const Ref& op : source_.entities) {
                const auto holds_it = [&](const Ref& scope) {
                    return scope == root_ || scope == op || is_within(*op, scope);
                };
                if (matches(node, *op) && std::ranges::any_of(operands[0], holds_it)) give(node, 0, {op});
            }
        } else if (name == "cast" || name == "merge_handles") {
            for (const Handle& operand : operands) give(node, 0, operand);
        } else if (name == "split_handle") {
            for (std::size_t place = 0; place < operands[0].size(); ++place) {
                give(node, place < node.results.size() ? place : node.integer("overflow_result", -1),
                     {operands[0][place]});
            }
        } else if (name == "annotate") {
            for (const Ref& op : operands[0]) op->tags.emplace(node.text("name"));
        } else if (name == "get_parent_op") {
            for (const Ref& op : operands[0]) add_once(handles_[node.results[0]], parent_of(node, op));
        } else if (name == "get_producer_of_operand") {
            const auto operand = static_cast<std::size_t>(node.integer("operand_number"));
            for (const Ref& op : operands[0]) {
                // The case has no op for a slice, so a handle passes through it.
                const bool is_known = operand < op->producers.size() && op->producers[operand] != nullptr;
                give(node, 0, {is_known ? op->producers[operand] : op->kind == Kind::Operand ? op : other(node)});
            }
        } else if (name == "get_consumers_of_result") {
            for (const Ref& op : source_.entities) {
                if (!operands[0].empty() && has_item(op->producers, operands[0].front())) give(node, 0, {op});
            }
        } else if (name == "include" || name == "sequence") {
            const Node* body = name == "sequence" ? &node : find_sequence(node.text("target"));
            if (body == nullptr) cannot_state(node, "the sequence is not in the report");
            give_all(node, read_block(*body, operands));
        } else if (name == "foreach" && operands.size() == 1) {
            for (const Ref& op : operands[0]) give_all(node, read_block(node, {{op}}));
        } else {
            return false;
        }
        return true;
    }

    Ref parent_of(const Node& node, Ref op) {
        const std::string_view wanted = node.text("op_name");
        for (std::int64_t left = node.integer("nth_parent", 1); op != root_ && left > 0;) {
            op = op->parent != nullptr ? op->parent : root_;
            if ((wanted.empty() || op->op == wanted) &&
                (node.find("isolated_from_above") == nullptr || op->kind == Kind::Function))
                --left;
        }
        return op;
    }

    bool read_whole_program(const Node& node, std::string_view name) {
        static const std::map<std::string_view, std::string_view> passes = {
            {"apply_cse", "cse"},
            {"apply_licm", "loop_invariant_code_motion"},
            {"bufferization.eliminate_empty_tensors", "eliminate_empty_tensors"},
            {"bufferization.buffer_loop_hoisting", "buffer_loop_hoisting"},
            {"loop.forall_to_for", "scf_forall_to_for"},
            {"loop.forall_to_parallel", "scf_forall_to_parallel"},
            {"structured.convert_to_loops", "convert_linalg_to_loops"},
        };
        const std::string step = fmt::format("mlir.{}", last_word(name));
        if (const auto pass = passes.find(name); pass != passes.end()) {
            add_pass(node, std::string(pass->second));
        } else if (name == "apply_registered_pass") {
            std::string pass(node.text("pass_name"));
            std::ranges::replace(pass, '-', '_');
            add_pass(node, pass);
        } else if (name == "apply_patterns") {
            read_patterns(node);
        } else if (name == "bufferization.one_shot_bufferize") {
            wants_buffers_ = true;
        } else if (name == "structured.vectorize_children_and_apply_patterns") {
            add(node, make_step(last_stage(), step,
                                {flag(node, "vectorize_padding"), flag(node, "flatten_1d_depthwise_conv"),
                                 flag(node, "fold_type_extensions_into_contract")}));
        } else if (name == "memref.multibuffer") {
            add(node, make_step(last_stage(), step, {node.integer("factor")}));
        } else if (name == "structured.eliminate_empty_tensors" || name == "structured.insert_slice_to_copy" ||
                   name == "structured.hoist_redundant_vector_transfers" ||
                   name == "memref.erase_dead_alloc_and_stores") {
            add(node, make_step(last_stage(), step));
        } else {
            return false;
        }
        const Handle targets = handles_[node.operands.at(0)];
        if (std::ranges::any_of(targets, [](const Ref& op) { return op->kind != Kind::Function; })) {
            source_.note(node, fmt::format("{} now works on the whole function", node.name));
        }
        give(node, 0, targets);
        return true;
    }

    void read_patterns(const Node& node) {
        const auto sets = mlir_pattern_sets();
        if (node.body().nodes.size() > 1)
            source_.note(node, "the sets of patterns are applied one after another, and not together");
        for (const Node& patterns : node.body().nodes) {
            if (find_named(sets, last_word(patterns.name)) == nullptr)
                cannot_state(patterns, "no step stands for these patterns");
            Step step = make_step(last_stage(), "mlir.apply_patterns", {std::string(last_word(patterns.name))});
            for (const MlirStrategy& strategy : mlir_strategies()) {
                const std::string_view attribute = strategy.text.substr(0, strategy.text.find(' '));
                if (strategy.rewrite == step.word("name") && patterns.integer(attribute, -1) == strategy.value)
                    step.arg("strategy") = std::string(strategy.name);
            }
            add(patterns, std::move(step));
        }
        if (node.find("apply_cse") != nullptr) add_pass(node, "cse");
    }

    Step pass_step(const Node& node, const MlirRewrite& pass) {
        Step step = make_step(last_stage(), "mlir.apply_registered_pass", {std::string(pass.name)});
        const Attribute* options = node.find("options");
        for (const Attribute& option : options != nullptr ? options->items : std::vector<Attribute>()) {
            const std::string key = fmt::format("\"{}\"", option.text);
            const Attribute& value = option.items.front();
            const Integers& numbers = value.items.empty() ? value.cells : value.items.front().cells;
            const auto strategies = mlir_strategies();
            const auto strategy = std::ranges::find_if(strategies, [&](const MlirStrategy& each) {
                return each.rewrite == pass.name && each.text.starts_with(key) && has_item(numbers, each.value);
            });
            if (strategy != strategies.end()) {
                step.arg("strategy") = std::string(strategy->name);
            } else if (pass.options.starts_with(key) && pass.options.contains("{0}") && !numbers.empty()) {
                step.arg("size") = numbers.front();
            } else {
                source_.note(node, fmt::format("the option {} is left out", option.text));
            }
        }
        if (pass.options.contains("{0}")) {
            source_.note(node, fmt::format("the pass has the size {} in every dimension",
                                           step.has("size") ? step.integer("size") : 2));
        }
        return step;
    }

    void add_pass(const Node& node, const std::string& name) {
        const auto passes = mlir_passes();
        if (name == "one_shot_bufferize") {
            wants_buffers_ = true;
        } else if (const MlirRewrite* pass = find_named(passes, name)) {
            add(node, pass_step(node, *pass));
        } else if (name.starts_with("convert_") || name.starts_with("lower_") || name.starts_with("expand_") ||
                   is_lowering(name)) {
            source_.note(node, fmt::format("the pass {} is left out: the target lowers the program itself", name));
        } else {
            cannot_state(node, fmt::format("no step stands for the pass {}", name));
        }
    }

    [[nodiscard]] std::string last_stage() const { return outline_.stages().back().name; }

    void bufferize() {
        if (!std::exchange(has_buffers_, true))
            source_.subject.steps.push_back(make_step(last_stage(), "mlir.bufferize"));
    }

    // The target bufferizes after the last step anyway, so that is a step only if another follows.
    void add(const Node& node, Step step) {
        if (wants_buffers_) bufferize();
        if (const auto missing = outline_.missing_name(step)) cannot_state(node, missing->message);
        outline_.apply(step);
        source_.subject.steps.push_back(std::move(step));
    }

    static Arg flag(const Node& node, std::string_view name) {
        return node.find(name) != nullptr && node.integer(name, 1) != 0 ? Arg("true") : Arg();
    }

    // A later match may find it by a tag, and a step on it is then an error and not a step on nothing.
    Ref other(const Node& node) { return add_entity({.node = &node}, nullptr, false); }

    // A new op comes just before or after one that exists.
    Ref add_entity(Entity entity, const Ref& neighbour, bool is_after) {
        auto place = std::ranges::find(source_.entities, neighbour);
        if (is_after && place != source_.entities.end()) ++place;
        return *source_.entities.insert(place, std::make_shared<Entity>(std::move(entity)));
    }

    Ref wrap_in_loop(const Ref& op, std::string name, std::string kind) {
        return op->parent = add_entity({name.empty() ? Kind::Other : Kind::Loop,
                                        std::move(kind),
                                        op->stage,
                                        std::move(name),
                                        {},
                                        {},
                                        {},
                                        op->parent},
                                       op, true);
    }

    void decompose(const Node& node, const Ref& init, const std::string& before) {
        const std::string name = init->stage + "_init";
        add(node, make_step(init->stage, "decompose_reduction", {before, name}));
        init->kind = Kind::Stage;
        init->stage = name;
    }

    const OutlineStage& stage_of(const Node& node, const Ref& op) {
        if (op->kind == Kind::Init) decompose(node, op, outline_.find_stage(op->stage)->loops.front().name);
        if (op->kind != Kind::Stage) cannot_state(node, "its handle points to an op that is no stage of the case");
        return *outline_.find_stage(op->stage);
    }

    Integers constants(const Node& node, std::string_view attribute) {
        Integers numbers = node.integers(attribute);
        if (has_item(numbers, dynamic))
            cannot_state(node, "a step takes constant sizes, and not handles or parameters");
        if (has_item(node.integers("scalable_sizes"), 1)) source_.note(node, "a scalable size has the scale 1");
        return numbers;
    }

    static const std::string& iterator_at(const Node& node, const Ref& op, std::int64_t axis) {
        if (axis < 0 || axis >= std::ssize(op->axes) || op->axes[axis].empty()) {
            cannot_state(node, fmt::format("the case has no name for iterator {} of the op", axis));
        }
        return op->axes[axis];
    }

    // The loop that is left within the op for this iterator.
    const OutlineLoop& inner_loop(const Node& node, const Ref& op, std::int64_t axis) {
        const auto& loops = stage_of(node, op).loops;
        const std::string& iterator = iterator_at(node, op, axis);
        return *std::find_if(loops.rbegin(), loops.rend(),
                             [&](const OutlineLoop& loop) { return has_item(loop.drives, iterator); });
    }

    // A list in the order of the op's iterators, as one in the order of the stage's.
    Integers per_iterator(const Node& node, const Ref& op, std::string_view attribute) {
        const auto& iterators = stage_of(node, op).iterators;
        const Integers sizes = constants(node, attribute);
        Integers mapped(iterators.size());
        for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
            if (sizes[axis] != 0)
                mapped[find_named(iterators, iterator_at(node, op, axis)) - iterators.data()] = sizes[axis];
        }
        return mapped;
    }

    void reorder(const Node& node, const Ref& op, const Names& order) {
        Names current;
        for (const OutlineLoop& loop : stage_of(node, op).loops) {
            if (has_item(order, loop.name)) current.push_back(loop.name);
        }
        if (current != order) add(node, make_step(op->stage, "reorder", {order}));
    }

    // Returns the loops over the tiles, outermost first.
    Names tile(const Node& node, const Ref& op, const Integers& sizes, Integers order) {
        for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) add_once(order, axis);
        Names outer;
        for (const std::int64_t axis : order) {
            if (axis < 0 || axis >= std::ssize(sizes) || sizes[axis] == 0) continue;
            const std::string loop = inner_loop(node, op, axis).name;
            add(node, make_step(op->stage, "split", {loop, outer.emplace_back(loop + "o"), loop + "i", sizes[axis]}));
        }
        Names all = outer;
        const auto& loops = stage_of(node, op).loops;
        for (auto loop = loops.begin(); loop != loops.end(); ++loop) {
            if (std::ranges::count(loop + 1, loops.end(), loop->drives, &OutlineLoop::drives) == 0)
                all.push_back(loop->name);
        }
        reorder(node, op, all);
        return outer;
    }

    void read_tile(const Node& node, const Ref& op) {
        const Integers sizes = constants(node, "static_sizes");
        give(node, 0, {op});
        if (op->kind == Kind::Operand) return add(node, make_step(op->stage, "mlir.tile_operand", {op->name, sizes}));
        const Names loops = tile(node, op, sizes, node.integers("interchange"));
        for (std::size_t level = 0; level < loops.size(); ++level)
            give(node, 1 + level, {wrap_in_loop(op, loops[level], "scf.for")});
    }

    void read_forall(const Node& node, const Ref& op) {
        if (node.operands.size() > 1) cannot_state(node, "a step takes constant sizes, and not handles or parameters");
        if (node.find("mapping") != nullptr) source_.note(node, "the mapping to a GPU is left out");
        Integers sizes = constants(node, "static_tile_sizes");
        give(node, 0, {op});
        const Integers threads = constants(node, "static_num_threads");
        if (sizes.empty() && source_.tree.values[node.results[1]].uses == 0) {
            const Integers counts = per_iterator(node, op, "static_num_threads");
            add(node, make_step(op->stage, "mlir.tile_using_forall", {counts, "true"}));
            return give(node, 1, {wrap_in_loop(op, "", "scf.forall")});
        }
        // Later steps need the loop's name, which only a split gives.
        for (std::int64_t axis = 0; axis < std::ssize(threads); ++axis) {
            sizes.push_back(threads[axis] > 0
                                ? ceil_div(inner_loop(node, op, axis).extent.value_or(usual_extent), threads[axis])
                                : 0);
            source_.note(node, "tile sizes stand in for `num_threads`");
        }
        const Names loops = tile(node, op, sizes, {});
        for (const std::string& loop : loops) add(node, make_step(op->stage, "parallel", {loop}));
        give(node, 1, {wrap_in_loop(op, loops.empty() ? "" : loops.back(), "scf.forall")});
    }

    void read_fuse(const Node& node, const Ref& op) {
        if (!std::ranges::is_sorted(constants(node, "static_tile_interchange")))
            source_.note(node, "the interchange is left out");
        const Integers sizes = per_iterator(node, op, "static_tile_sizes");
        add(node, make_step(op->stage, "mlir.fuse", {sizes, flag(node, "use_forall"), flag(node, "apply_cleanup")}));
        give(node, 0, {op});
        for (std::size_t result = 1; result < node.results.size(); ++result)
            give(node, result, {wrap_in_loop(op, "", "scf.for")});
    }

    void read_fuse_into(const Node& node, const Ref& op) {
        const Handle& loops = handles_[node.operands[1]];
        if (loops.size() != 1 || loops[0]->kind != Kind::Loop) cannot_state(node, "the case has no name for the loop");
        const Ref loop = loops[0];
        if (op->kind == Kind::Operand) {
            add(node, make_step(op->stage, "mlir.fuse_operand", {op->name, loop->name}));
        } else if (op->kind == Kind::Init && op->stage == loop->stage) {
            decompose(node, op, (outline_.find_stage(op->stage)->find_loop(loop->name) + 1)->name);
        } else if (op->kind != Kind::Init || outline_.find_stage(op->stage)->at_loop != loop->name) {
            // `compute_at` has otherwise moved the init along with its stage.
            add(node, make_step(stage_of(node, op).name, "compute_at", {loop->stage, loop->name}));
        }
        op->parent = loop;
        give_all(node, {{op}, {loop}});
    }

    void read_interchange(const Node& node, const Ref& op) {
        Names loops;
        Names axes;
        for (const std::int64_t axis : node.integers("iterator_interchange")) {
            loops.push_back(inner_loop(node, op, axis).name);
            axes.push_back(op->axes[axis]);
        }
        reorder(node, op, loops);
        if (!axes.empty()) op->axes = std::move(axes);
        give(node, 0, {op});
    }

    void read_split(const Node& node, const Ref& op) {
        if (node.find("multiway") != nullptr)
            cannot_state(node, "a step takes constant sizes, and not handles or parameters");
        const std::string loop = inner_loop(node, op, node.integer("dimension")).name;
        add(node, make_step(op->stage, "partition", {loop, constants(node, "static_chunk_sizes")}));
        give(node, 0, {op, other(node)});
    }

    void read_split_reduction(const Node& node, const Ref& op) {
        const auto& iterators = stage_of(node, op).iterators;
        const auto reduces = [&](const std::string& axis) {
            return !axis.empty() && find_named(iterators, axis)->kind != IteratorKind::Spatial;
        };
        const std::int64_t first = std::ranges::find_if(op->axes, reduces) - op->axes.begin();
        const std::int64_t dimension = node.integer("insert_split_dimension");
        add(node, make_step(op->stage, "mlir.split_reduction",
                            {node.integer("split_factor"), dimension, flag(node, "inner_parallel"),
                             flag(node, "use_scaling_algorithm"), flag(node, "use_alloc")}));
        const std::int64_t added = node.find("inner_parallel") != nullptr ? first + 1 : dimension;
        op->axes.emplace(op->axes.begin() + std::clamp<std::int64_t>(added, 0, std::ssize(op->axes)));
        op->op = "linalg.generic";
        give_all(node, {{other(node)}, {other(node)}, {op}, {other(node)}});
    }

    void read_tile_reduction(const Node& node, const Ref& op) {
        const bool is_parallel = node.name.ends_with("forall");
        if (is_parallel && node.integers("num_threads").empty()) cannot_state(node, "its step needs `num_threads`");
        const Integers first = per_iterator(node, op, is_parallel ? "num_threads" : "tile_sizes");
        Step step = make_step(op->stage, fmt::format("mlir.{}", last_word(node.name)), {first});
        if (is_parallel && !node.integers("tile_sizes").empty())
            step.arg("tile_sizes") = per_iterator(node, op, "tile_sizes");
        add(node, std::move(step));
        op->op = "linalg.generic";
        give_all(node,
                 {{other(node)}, {op}, {other(node)}, {wrap_in_loop(op, "", is_parallel ? "scf.forall" : "scf.for")}});
    }

    // The pads or packs that a step puts before the op's operands.
    Handle add_operands(const Ref& op, const std::string& kind) {
        Handle made;
        op->producers.resize(std::max(op->producers.size(), op->reads.size() + 1));
        for (std::size_t operand = 0; operand <= op->reads.size(); ++operand) {
            const bool is_result = operand == op->reads.size();
            if (!is_result && (!op->reads[operand] || op->reads[operand]->op != Op::Read)) continue;
            const std::string tensor = is_result ? op->stage : op->reads[operand]->name;
            made.push_back(op->producers[operand] =
                               add_entity({Kind::Operand, kind, op->stage, tensor, {}, {}, {}, op->parent}, op, false));
        }
        return made;
    }

    // The op's operand behind each of the stage's, or none.
    std::vector<std::size_t> operand_order(const Node& node, const Ref& op) {
        const Stage* definition = source_.subject.program.find_stage(stage_of(node, op).name);
        std::vector<std::size_t> order;
        for (const Expr& each : definition != nullptr ? reads_of(*definition) : std::vector<Expr>()) {
            order.push_back(has_item(op->reads, each) ? std::ranges::find(op->reads, each) - op->reads.begin()
                                                      : op->reads.size());
        }
        order.push_back(op->reads.size());
        return order;
    }

    void read_pad(const Node& node, const Ref& op) {
        Names loops;
        for (const std::int64_t axis : node.integers("padding_dimensions"))
            loops.push_back(inner_loop(node, op, axis).name);
        Step step = make_step(stage_of(node, op).name, "pad", {loops});
        if (const Integers multiples = constants(node, "static_pad_to_multiple_of"); !multiples.empty())
            step.arg("multiples") = multiples;
        const Attribute* given = node.find("padding_values");
        const Integers flags = node.integers("nofold_flags");
        std::vector<Number> values;
        Integers nofold;
        bool is_exact = true;
        for (const std::size_t operand : operand_order(node, op)) {
            const Attribute value =
                given != nullptr && operand < given->items.size() ? given->items[operand] : Attribute{.cells = {0}};
            const Number number = value.cells.empty()
                                      ? Number(0.5)
                                      : number_of(value.cells[0], value.is_float ? Scalar::F64 : Scalar::I64);
            is_exact = is_exact && number_as(number, Scalar::I32);
            values.push_back(number);
            nofold.push_back(operand < flags.size() ? flags[operand] : 0);
        }
        if (is_exact) step.arg("values") = values;
        if (!is_exact) source_.note(node, "neutral values stand in for the padding values");
        if (has_item(nofold, 1)) step.arg("nofold") = nofold;
        if (const std::string_view copy = node.text("copy_back_op"); copy == "none" || copy == "linalg.copy") {
            step.arg("mlir.copy_back_op") = std::string(last_word(copy));
        }
        add(node, std::move(step));
        give_all(node, {{op}, add_operands(op, "tensor.pad"), {other(node)}});
    }

    void read_pad_domain(const Node& node, const Ref& op) {
        source_.note(node, "neutral values stand in for the padding values");
        const Integers sizes = per_iterator(node, op, "static_padding_sizes");
        add(node, make_step(op->stage, "mlir.pad_tiling_interface", {sizes, flag(node, "pad_to_multiple_of")}));
        give_all(node, {{op}, add_operands(op, "tensor.pad")});
    }

    void read_pack(const Node& node, const Ref& op) {
        const Integers tiles = per_iterator(node, op, "static_packed_sizes");
        add(node, make_step(op->stage, "pack", {tiles}));
        const Integers sizes = node.integers("static_packed_sizes");
        for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
            if (sizes[axis] != 0) op->axes.push_back(op->axes[axis] + "_in");
        }
        op->op = "linalg.generic";
        add_operands(op, "linalg.pack");
        add_entity({Kind::Operand, "linalg.unpack", op->stage, op->stage, {}, {}, {op}, op->parent}, op, true);
        give(node, 0, {op});
    }

    // A pad that the report wrote is its reader's operand too.
    Ref as_operand(const Node& node, const Ref& op) {
        if (op->kind == Kind::Operand) return op;
        for (const Ref& reader : source_.entities) {
            if (op->op == "tensor.pad" && reader->kind == Kind::Stage && has_item(reader->producers, op)) {
                return std::make_shared<Entity>(Entity{Kind::Operand, op->op, reader->stage, op->stage});
            }
        }
        cannot_state(node, "its step needs the pad or pack of a stage's operand");
    }

    void read_on_operand(const Node& node, const Ref& target) {
        const Ref op = as_operand(node, target);
        Step step = make_step(op->stage, fmt::format("mlir.{}", last_word(node.name)), {op->name});
        for (const Param& param : step.spec->params) {
            if (param.name == "loops") step.arg("loops") = node.integer("num_loops");
            if (param.kind == ParamKind::Integers && !node.integers(param.name).empty())
                step.arg(param.name) = node.integers(param.name);
        }
        add(node, std::move(step));
        if (node.operands.size() > 1) give(node, 0, handles_[node.operands[1]]);
        for (std::size_t result = node.operands.size() - 1; result < node.results.size(); ++result)
            give(node, result, {op});
    }

    void read_vectorize(const Node& node, const Ref& op) {
        if (op->kind == Kind::Operand) return add(node, make_step(op->stage, "mlir.vectorize_operand", {op->name}));
        const Integers sizes = constants(node, "static_vector_sizes");
        const OutlineLoop* outermost = nullptr;
        bool is_plain =
            sizes.size() == op->axes.size() && !sizes.empty() && node.find("create_named_contraction") == nullptr;
        for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
            const OutlineLoop& loop = inner_loop(node, op, axis);
            if (outermost == nullptr || &loop < outermost) outermost = &loop;
            is_plain = is_plain && loop.extent == sizes[axis];
            if (!loop.extent) keep_within(node, op, op->axes[axis], sizes[axis]);
        }
        if (is_plain) {
            add(node, make_step(op->stage, "vectorize", {outermost->name}));
        } else {
            const Arg listed = sizes.empty() ? Arg() : Arg(per_iterator(node, op, "static_vector_sizes"));
            add(node,
                make_step(stage_of(node, op).name, "mlir.vectorize", {listed, flag(node, "create_named_contraction")}));
        }
        std::erase(source_.entities, op);
    }

    // Vector sizes promise that no extent is greater.
    void keep_within(const Node& node, const Ref& op, const std::string& iterator, std::int64_t lanes) {
        Program& program = source_.subject.program;
        const Stage* stage = program.find_stage(op->stage);
        if (stage == nullptr || lanes < 1) return;
        for (const auto* group : {&stage->spatial, &stage->reduce}) {
            const Iterator* found = find_named(*group, iterator);
            Size* size = found != nullptr && found->extent->op == Op::Var
                             ? find_named(program.sizes, found->extent->name)
                             : nullptr;
            if (size == nullptr || std::ranges::max(size->values) <= lanes) continue;
            for (std::int64_t& value : size->values) value = 1 + (value + lanes - 1) % lanes;
            source_.note(node, fmt::format("the size {} is kept within its vector of {}", size->name, lanes));
        }
    }

    void read_replacement(const Node& node, const Ref& op) {
        const std::string_view name = last_word(node.name);
        Step step = make_step(stage_of(node, op).name, fmt::format("mlir.{}", name));
        if (name == "transpose_matmul" && node.integer("inputToTranspose") == 1) step.arg("input") = "rhs";
        if (name == "promote") source_.note(node, "every operand is promoted, with the default options");
        add(node, std::move(step));
        if (name == "generalize") op->op = "linalg.generic";
        if (name == "decompose" || name == "flatten_elementwise" || name == "convert_conv2d_to_img2col")
            op->axes.clear();
        for (std::size_t result = 0; result < node.results.size(); ++result)
            give(node, result, {result + 1 == node.results.size() ? op : other(node)});
    }

    void read_on_loop(const Node& node, const Ref& loop) {
        const Handle& partners = handles_[node.operands.back()];
        const bool merges = node.operands.size() > 1;
        if (loop->kind != Kind::Loop || (merges && (partners.size() != 1 || partners[0]->kind != Kind::Loop)))
            cannot_state(node, "the case has no name for the loop");
        Step step =
            make_step(loop->stage, merges ? "merge" : fmt::format("mlir.{}", last_word(node.name)), {loop->name});
        if (merges) step.args = {loop->name, partners[0]->stage, partners[0]->name};
        if (step.name() == "mlir.unroll") step.arg("factor") = node.integer("factor");
        if (step.name() == "mlir.peel") step.arg("peel_front") = flag(node, "peel_front");
        add(node, std::move(step));
        give_all(node, {{loop}, {other(node)}});
    }

    Source& source_;
    Outline outline_;
    Ref root_ = std::make_shared<Entity>(Entity{Kind::Function, "builtin.module"});
    std::map<ValueId, Handle> handles_;
    bool wants_buffers_ = false;
    bool has_buffers_ = false;
    int depth_ = 0;
};

}  // namespace

void read_schedule(Source& source, const std::vector<CodeBlock>& blocks) { ScheduleReader(source).read(blocks); }

}  // namespace loopsmith::mlir_target
