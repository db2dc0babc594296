// The command, the sequences and the handles.
#include "oracles/mlir/import/schedule.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "ir/names.h"
#include "ir/steps/mlir_rewrites.h"

namespace loopsmith::mlir_target {
namespace {

constexpr int deepest_include = 32;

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

bool is_within(const Entity& op, const std::shared_ptr<Entity>& scope) {
    return op.parent != nullptr && (op.parent == scope || is_within(*op.parent, scope));
}

// A step can run these passes early. In a command, they belong to the lowering.
bool is_lowering_pass(std::string_view name) {
    return name == "convert_vector_to_scf" || name.starts_with("lower_") || name.contains("expand");
}

}  // namespace

bool is_lowering(std::string_view name) {
    return name.contains("conversion") || name.contains("to_llvm") || name.contains("dealloc") ||
           name.starts_with("debug.") || name == "print" || name == "verify" || name == "apply_dce" ||
           name == "structured.lower_pack" || name == "structured.lower_unpack" ||
           name.ends_with("empty_tensor_to_alloc_tensor");
}

void ScheduleReader::read(const std::vector<CodeBlock>& blocks) {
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
            source_.note(pass,
                         fmt::format("{} runs as a step, without any options that the command gives it", word->first));
        }
    }
}

// Those of the first command, with `_` for `-`, and their lines.
std::vector<std::pair<std::string, int>> ScheduleReader::run_words(const std::vector<CodeBlock>& blocks) {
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

const Node* ScheduleReader::find_sequence(std::string_view name) const {
    for (const Node* node : nodes_in(source_.tree.top)) {
        if (node->name == "transform.named_sequence" && node->text("sym_name") == name) return node;
    }
    return nullptr;
}

void ScheduleReader::read_entry(const std::string& name, bool must_exist) {
    const Node* entry = find_sequence(name);
    for (const Node* node : nodes_in(source_.tree.top)) {
        if (entry == nullptr && !must_exist && node->name.starts_with("transform.") && node->name.ends_with("sequence"))
            entry = node;
    }
    if (entry == nullptr && must_exist) throw UserError(fmt::format("the entry point @{} is not in the report", name));
    if (entry != nullptr) read_block(*entry, {{root_}});
}

// Returns what the block yields.
std::vector<ScheduleReader::Handle> ScheduleReader::read_block(const Node& owner,
                                                               const std::vector<Handle>& arguments) {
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

std::vector<ScheduleReader::Handle> ScheduleReader::operands_of(const Node& node) {
    std::vector<Handle> operands;
    for (const ValueId operand : node.operands) operands.push_back(handles_[operand]);
    return operands;
}

void ScheduleReader::give(const Node& node, std::size_t result, const Handle& ops) {
    if (result >= node.results.size()) return;
    Handle& handle = handles_[node.results[result]];
    handle.insert(handle.end(), ops.begin(), ops.end());
}

void ScheduleReader::give_all(const Node& node, const std::vector<Handle>& results) {
    for (std::size_t result = 0; result < results.size(); ++result) give(node, result, results[result]);
}

void ScheduleReader::read_op(const Node& node) {
    for (const ValueId result : node.results) handles_[result].clear();
    const std::string_view name = node.name.substr(node.name.find('.') + 1);
    if (read_navigation(node, name) || read_whole_program(node, name)) return;
    if (is_lowering(name)) {
        source_.note(node, fmt::format("{} is left out: the target lowers and checks the program itself", node.name));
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
        {"structured.transpose_conv2d", &ScheduleReader::read_replacement},
        {"structured.pack_greedily", &ScheduleReader::read_pack_greedily},
        {"structured.transpose_matmul", &ScheduleReader::read_replacement},
        {"structured.convert_conv2d_to_img2col", &ScheduleReader::read_replacement},
        {"loop.peel", &ScheduleReader::read_on_loop},
        {"loop.unroll", &ScheduleReader::read_on_loop},
        {"loop.pipeline", &ScheduleReader::read_on_loop},
        {"loop.promote_if_one_iteration", &ScheduleReader::read_on_loop},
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
bool ScheduleReader::read_navigation(const Node& node, std::string_view name) {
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
            give(node, place < node.results.size() ? place : node.integer("overflow_result", -1), {operands[0][place]});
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

ScheduleReader::Ref ScheduleReader::parent_of(const Node& node, Ref op) {
    const std::string_view wanted = node.text("op_name");
    for (std::int64_t left = node.integer("nth_parent", 1); op != root_ && left > 0;) {
        op = op->parent != nullptr ? op->parent : root_;
        if ((wanted.empty() || op->op == wanted) &&
            (node.find("isolated_from_above") == nullptr || op->kind == Kind::Function))
            --left;
    }
    return op;
}

// The target bufferizes after the last step anyway, so that is a step only if another follows.
void ScheduleReader::add(const Node& node, Step step) {
    if (wants_buffers_) bufferize();
    if (const auto missing = outline_.missing_name(step)) cannot_state(node, missing->message);
    outline_.apply(step);
    source_.subject.steps.push_back(std::move(step));
}

Arg ScheduleReader::flag(const Node& node, std::string_view name) {
    return node.find(name) != nullptr && node.integer(name, 1) != 0 ? Arg("true") : Arg();
}

// For a step whose flags have the names of the transform's attributes.
Step ScheduleReader::with_flags(const Node& node, Step step) {
    for (const Param& param : step.spec->params) {
        if (has_item(param.choices, "true")) step.arg(param.name) = flag(node, param.name);
    }
    return step;
}

// A later match may find it by a tag, and a step on it is then an error and not a step on nothing.
ScheduleReader::Ref ScheduleReader::other(const Node& node) { return add_entity({.node = &node}, nullptr, false); }

// A new op comes just before or after one that exists.
ScheduleReader::Ref ScheduleReader::add_entity(Entity entity, const Ref& neighbour, bool is_after) {
    auto place = std::ranges::find(source_.entities, neighbour);
    if (is_after && place != source_.entities.end()) ++place;
    return *source_.entities.insert(place, std::make_shared<Entity>(std::move(entity)));
}

}  // namespace loopsmith::mlir_target
