#include <algorithm>

#include "fuzz/draws/common.h"
#include "fuzz/params.h"

namespace loopsmith {
namespace {

using Extents = std::vector<std::optional<std::int64_t>>;

std::string_view compiler_of(std::string_view name) { return name.contains('.') ? name.substr(0, name.find('.')) : ""; }

// Draws a step's arguments in order. Each one sees what the earlier ones named.
class ArgumentDraw {
public:
    explicit ArgumentDraw(Draw& draw)
        : draw_(draw),
          random_(draw.random()),
          own_(draw.stage()),
          named_(&own_),
          tensor_(draw.outline().find_tensor(own_.writes.front())) {}

    // Absent if there is nothing to name.
    Arg argument(const Param& param) {
        switch (param.kind) {
            case ParamKind::Loop: return loop_of(&own_);
            case ParamKind::OtherLoop: return loop_of(named_);
            case ParamKind::NewLoop: return draw_.new_name("v");
            case ParamKind::NewStage: return draw_.new_name(own_.name + "n");
            case ParamKind::Stage: return other_stage();
            case ParamKind::Level: return level();
            case ParamKind::Tensor: return tensor();
            case ParamKind::Iterator: return iterator();
            case ParamKind::Size: return size();
            case ParamKind::Word: return word(param);
            case ParamKind::Integer: return extent_ ? draw_.factor(extent_) : random_.between(0, 4);
            case ParamKind::Factor: return draw_.factor(extent_);
            case ParamKind::Value: return std::get<std::int64_t>(draw_pad_value(random_));
            case ParamKind::Loops:
            case ParamKind::LoopArgs: return loops();
            case ParamKind::Integers: return integers(param);
            case ParamKind::Values: break;
        }
        std::vector<Number> values(extents_for(param.per).size());
        for (Number& value : values) value = draw_pad_value(random_);
        return values;
    }

    [[nodiscard]] bool is_foreign(std::string_view name) const {
        const std::string_view compiler = compiler_of(name);
        return !compiler.empty() && compiler != draw_.capabilities().family;
    }

private:
    Arg loop_of(const OutlineStage* stage) {
        if (stage == nullptr) return {};
        const OutlineLoop* loop = draw_.loop(*stage, [&](const OutlineLoop& each) { return &each != loop_; });
        if (loop == nullptr) return {};
        loop_ = loop;
        extent_ = loop->extent;
        return loop->name;
    }

    Arg other_stage() {
        const Outline& outline = draw_.outline();
        auto near = random_.percent(70) ? outline.consumers(own_) : outline.producers(own_);
        if (near.empty() || draw_.odd()) {
            for (const OutlineStage& stage : outline.stages()) {
                if (&stage != &own_) near.push_back(&stage);
            }
        }
        if (near.empty()) return {};
        named_ = random_.pick(near);
        return named_->name;
    }

    Arg level() {
        if (random_.percent(70) && draw_.outline().stages().size() > 1) return other_stage();
        named_ = nullptr;
        return "root";
    }

    Arg tensor() {
        const bool reads = !own_.reads.empty() && random_.percent(75);
        tensor_ = draw_.outline().find_tensor(random_.pick(reads ? own_.reads : own_.writes));
        return tensor_->name;
    }

    Arg iterator() {
        if (own_.iterators.empty()) return {};
        const OutlineLoop& picked = random_.pick(own_.iterators);
        extent_ = picked.extent;
        return picked.name;
    }

    Arg size() {
        const auto& sizes = draw_.subject().program.sizes;
        if (sizes.empty()) return {};
        const Size& picked = random_.pick(sizes);
        extent_ = random_.pick(picked.values);
        return picked.name;
    }

    Arg word(const Param& param) {
        if (param.choices.empty()) return {};
        const std::string_view choice = random_.pick(param.choices);
        return std::string(is_foreign(choice) ? param.choices.front() : choice);
    }

    Arg loops() {
        if (own_.loops.empty()) return {};
        std::vector<std::string> names;
        const std::size_t certain = random_.below(own_.loops.size());
        for (const OutlineLoop& loop : own_.loops) {
            if (depth_of(own_, loop) != certain && random_.percent(45)) continue;
            names.push_back(loop.name);
            listed_.push_back(loop.extent);
        }
        return names;
    }

    Extents extents_for(Per per) {
        Extents extents;
        switch (per) {
            case Per::Any: return Extents(1 + random_.below(2), extent_);
            case Per::ListedLoop: return listed_;
            case Per::Dimension: return tensor_->shape;
            case Per::Operand:
                return Extents(1 +
                               (own_.definition != nullptr ? reads_of(*own_.definition).size() : own_.reads.size()));
            case Per::Iterator:
            case Per::Loop:
                for (const OutlineLoop& loop : per == Per::Loop ? own_.loops : own_.iterators)
                    extents.push_back(loop.extent);
        }
        return extents;
    }

    Arg integers(const Param& param) {
        const Extents extents = extents_for(param.per);
        if (is_order(param)) return draw_permutation(random_, extents.size());
        std::vector<std::int64_t> entries;
        for (const auto& extent : extents) {
            if (param.per == Per::Operand) {
                entries.push_back(random_.between(0, 1));
            } else {
                entries.push_back(extents.size() > 1 && random_.percent(35) ? 0 : draw_.factor(extent));
            }
        }
        return entries;
    }

    Draw& draw_;
    Random& random_;
    const OutlineStage& own_;
    const OutlineStage* named_;  // null after `root`
    const OutlineTensor* tensor_;
    const OutlineLoop* loop_ = nullptr;
    std::optional<std::int64_t> extent_;  // of the last loop, iterator or size
    Extents listed_;
};

template <typename Entry>
void change_length(std::vector<Entry>& list, Random& random) {
    if (list.size() > 1 && random.percent(50)) {
        list.pop_back();
    } else if (!list.empty()) {
        list.push_back(list.front());
    }
}

}  // namespace

std::optional<Step> draw_by_kinds(Draw& draw, const StepSpec& spec) {
    ArgumentDraw arguments(draw);
    Step step{draw.stage().name, &spec};
    for (const Param& param : spec.params) {
        const bool left_out = param.optional && param.kind != ParamKind::OtherLoop &&
                              (arguments.is_foreign(param.name) || draw.random().percent(50));
        const bool after_root = !step.args.empty() && step.args.back() == Arg("root");
        step.args.push_back(left_out ? Arg() : arguments.argument(param));
        const bool needed = !param.optional || (param.kind == ParamKind::OtherLoop && !after_root);
        if (needed && std::holds_alternative<std::monostate>(step.args.back())) return std::nullopt;
    }
    return step;
}

void malform(Step& step, Random& random) {
    if (step.args.empty()) return;
    const std::size_t place = random.below(step.args.size());
    const auto bad_number = [&] { return random.pick(std::to_array<std::int64_t>({0, 0, -1, -2, 40})); };
    std::visit(Overloaded{
                   [&](std::int64_t& number) { number = bad_number(); },
                   [&](std::string& name) {
                       const ParamKind kind = step.spec->params[place].kind;
                       if (place == 0 || (kind != ParamKind::Loop && kind != ParamKind::NewLoop)) return;
                       const ParamKind before = step.spec->params[place - 1].kind;
                       const auto* other = std::get_if<std::string>(&step.args[place - 1]);
                       if (other != nullptr && (before == ParamKind::Loop || before == kind)) name = *other;
                   },
                   [&](std::vector<std::int64_t>& list) {
                       if (list.empty() || random.percent(35)) return change_length(list, random);
                       const std::size_t entry = random.below(list.size());
                       list[entry] = bad_number();
                   },
                   [&](std::vector<std::string>& list) { change_length(list, random); },
                   [&](std::vector<Number>& list) { change_length(list, random); },
                   [](auto& /*absent or a float*/) {},
               },
               step.args[place]);
}

}  // namespace loopsmith
