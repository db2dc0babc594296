#include "fuzz/campaign/traits.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "fuzz/edit/edit.h"

namespace loopsmith {
namespace {

bool is_negative(const Expr& node) { return as_integer(node).value_or(0) < 0; }

bool has_negative_divisor(const Expr& node) {
    return (node->op == Op::Div || node->op == Op::Mod) && is_negative(node[1]);
}

class FeatureFinder {
public:
    explicit FeatureFinder(const Program& program) : program_(program) {}

    std::vector<std::string_view> find() && {
        add_if(!program_.sizes.empty(), "run-time size");
        add_if(std::ranges::count(program_.tensors, Role::Output, &Tensor::role) > 1, "several outputs");
        for (const Size& size : program_.sizes) add_if(std::ranges::count(size.values, 0) > 0, "empty extent");
        for (const Tensor& tensor : program_.tensors) {
            add_if(is_float(tensor.type), "float");
            add_if(bits(tensor.type) < 32, "narrow type");
            for (const Expr& extent : tensor.shape) add_if(as_integer(extent) == 0, "empty extent");
        }
        for (const Stage& stage : program_.stages) look_at(stage);
        return std::move(found_);
    }

private:
    struct FirstRead {
        const Stage* stage;
        Expr access;
    };

    void add_if(bool present, std::string_view feature) {
        if (present && std::ranges::find(found_, feature) == found_.end()) found_.push_back(feature);
    }

    void look_at(const Stage& stage) {
        stage_ = &stage;
        add_if(stage.kind != StageKind::Map, "reduction");
        add_if(stage.kind >= StageKind::Fold, "ordered");
        add_if(is_reduction(stage.kind) && stage.kind != StageKind::Sum, "reducer other than sum");
        add_if(stage.kind == StageKind::Update, "update");
        add_if(stage.tensors.size() > 1, "tuple");
        add_if(static_cast<bool>(stage.where), "where");
        add_if(static_cast<bool>(stage.where), "condition");
        add_if(stage.start && is_reduction(stage.kind), "start value");
        for (const Iterator& iterator : stage.reduce) add_if(as_integer(iterator.extent) == 0, "empty extent");
        for (const Expr& index : stage.index) look_at_index(index);
        for (const Expr& value : stage.values) look_at_value(value);
        if (stage.start) look_at_value(stage.start);
        if (stage.where) look_at_value(stage.where, true);
    }

    void look_at_value(const Expr& expr, bool in_condition = false) {
        if (expr->op == Op::Read) return look_at_read(expr);
        add_if(expr->op == Op::If, "condition");
        add_if(expr->op == Op::Div || expr->op == Op::Mod, "division");
        add_if(has_negative_divisor(expr), "negative divisor");
        add_if(expr->op == Op::Cast && expr[0]->op == Op::Cast, "cast of a cast");
        add_if(!in_condition && is_iterator(expr), "iterator as a value");
        for (const Expr& operand : expr->args) look_at_value(operand, in_condition || is_comparison(expr->op));
    }

    void look_at_read(const Expr& access) {
        const Tensor* tensor = program_.find_tensor(access->name);
        if (tensor != nullptr && tensor->role != Role::Input && access->name != stage_->tensor()) {
            const FirstRead& first = first_reads_.try_emplace(access->name, stage_, access).first->second;
            add_if(first.stage != stage_, "several consumers");
            add_if(first.stage == stage_ && first.access != access, "several reads");
        }
        for (const Expr& index : access->args) {
            look_at_index(index);
            add_if(is_iterator(index) && std::ranges::count(access->args, index) > 1, "repeated index");
        }
    }

    void look_at_index(const Expr& index) {
        visit(index, [&](const Expr& node) {
            const Op op = node->op;
            add_if(op == Op::Read, "data-dependent index");
            add_if(op == Op::Div || op == Op::Mod, "divided index");
            add_if(has_negative_divisor(node), "negative divisor");
            add_if(op == Op::Cast && varies(node) && !reads_any_tensor(node), "converted index");
            add_if(op == Op::Mul, "scaled index");
            add_if(op == Op::Min || op == Op::Max || op == Op::Clamp || op == Op::If || op == Op::Abs, "clamped index");
            add_if(op == Op::Mul && std::ranges::any_of(node->args, is_negative), "reversed index");
            add_if(op == Op::Neg || (op == Op::Sub && varies(node[1])), "reversed index");
            add_if((op == Op::Add || op == Op::Sub) && varies(node[0]) && varies(node[1]), "index of two iterators");
        });
    }

    [[nodiscard]] bool is_iterator(const Expr& expr) const {
        return expr->op == Op::Var && expr->name != accumulator && program_.find_size(expr->name) == nullptr;
    }

    [[nodiscard]] bool varies(const Expr& expr) const {
        return is_iterator(expr) || std::ranges::any_of(expr->args, [&](const Expr& arg) { return varies(arg); });
    }

    const Program& program_;
    const Stage* stage_ = nullptr;
    std::map<std::string_view, FirstRead> first_reads_;
    std::vector<std::string_view> found_;
};

}  // namespace

Tags to_tags(std::vector<std::string> words) {
    std::ranges::sort(words);
    words.erase(std::unique(words.begin(), words.end()), words.end());
    return words;
}

bool has_tag(const Tags& tags, std::string_view tag) { return std::binary_search(tags.begin(), tags.end(), tag); }

bool has_all(const Tags& tags, const Tags& wanted) { return std::ranges::includes(tags, wanted); }

Tags common_tags(const Tags& left, const Tags& right) {
    Tags common;
    std::ranges::set_intersection(left, right, std::back_inserter(common));
    return common;
}

Tags all_tags(const Tags& left, const Tags& right) {
    Tags all;
    std::ranges::set_union(left, right, std::back_inserter(all));
    return all;
}

std::string step_kind(const Step& step) {
    std::string kind(step.name());
    for (std::size_t index = 0; index < step.args.size(); ++index) {
        const Param& param = step.spec->params[index];
        const auto* word = std::get_if<std::string>(&step.args[index]);
        if (param.kind != ParamKind::Word || word == nullptr) continue;
        const bool is_default = param.optional && !param.choices.empty() && *word == param.choices.front();
        if (!is_default) kind += ":" + *word;
    }
    return kind;
}

Tags step_kinds(const std::vector<Step>& steps) {
    std::vector<std::string> kinds;
    std::ranges::transform(steps, std::back_inserter(kinds), step_kind);
    return to_tags(std::move(kinds));
}

std::string_view step_name(std::string_view kind) { return kind.substr(0, kind.find(':')); }

std::string steering_name(const std::string& kind) {
    if (kind == "split") return "split:guard";
    return kind.starts_with("split:") ? kind : std::string(step_name(kind));
}

std::vector<Step> accepted_steps(const Case& subject, const Outcome& outcome) {
    std::vector<bool> refused(subject.steps.size());
    for (const Refusal& refusal : outcome.refusals) {
        if (static_cast<std::size_t>(refusal.step) < refused.size()) refused[refusal.step] = true;
    }
    std::vector<Step> accepted;
    for (std::size_t index = 0; index < refused.size(); ++index) {
        if (!refused[index]) accepted.push_back(subject.steps[index]);
    }
    return accepted;
}

Tags features_of(const Case& subject) {
    const std::vector<std::string_view> found = FeatureFinder(subject.program).find();
    std::vector<std::string> features(found.begin(), found.end());
    for (const Option& option : subject.options) {
        const OptionSpec* spec = find_option(option.name);
        if (spec != nullptr && option.value != spec->choices.front()) {
            features.push_back(option.name + "=" + option.value);
        }
    }
    return to_tags(std::move(features));
}

bool Traits::within(const Traits& other) const {
    return has_all(other.steps, steps) && has_all(other.features, features);
}

bool Traits::same_symptom(const Traits& other) const {
    return verdict == other.verdict && signature == other.signature;
}

std::array<std::size_t, 3> Traits::weight() const {
    return {steps.size(), static_cast<std::size_t>(std::ranges::count_if(steps, has_plainer_step)),
            features.size() - (has_tag(features, "iterator as a value") ? 1 : 0)};
}

Traits traits_of(const Case& subject, const Outcome& outcome) {
    return {outcome.verdict, outcome.signature, step_kinds(accepted_steps(subject, outcome)), features_of(subject)};
}

Traits traits_of(const Case& subject) { return {.steps = step_kinds(subject.steps), .features = features_of(subject)}; }

}  // namespace loopsmith
