#include "fuzz/draws/schedule.h"

#include <algorithm>
#include <numeric>

#include "fuzz/params.h"

namespace loopsmith {

// A target's draws, resolved against the step table once.
struct Repertoire {
    struct Kind {
        int weight;
        Phase phase;
        StepDraw draw;
    };

    explicit Repertoire(TargetDraws own) : draws(std::move(own)) {
        for (const StepSpec& spec : step_table()) {
            const CommonDraw* common = find_common_draw(spec.name);
            Kind kind{weight_in(draws.policy.schedule.steps, spec.name), Phase::Any, common_draw};
            if (common != nullptr) kind = {kind.weight, common->phase, common->draw};
            if (const auto found = draws.steps.find(spec.name); found != draws.steps.end()) kind.draw = found->second;
            kinds.push_back(kind);
        }
    }

    [[nodiscard]] int weight_in(const Weights& weights, std::string_view name) const {
        const auto found = weights.find(name);
        return found != weights.end() ? found->second : draws.policy.schedule.default_weight;
    }

    TargetDraws draws;
    std::vector<Kind> kinds;
};

namespace {

const Repertoire& repertoire_for(const Capabilities& capabilities) {
    static const Repertoire common({});
    static const Repertoire halide(halide_draws());
    static const Repertoire tvm(tvm_draws());
    static const Repertoire mlir(mlir_draws());
    if (capabilities.family == "halide") return halide;
    if (capabilities.family == "tvm") return tvm;
    return capabilities.family == "mlir" ? mlir : common;
}

std::size_t pick_by_weight(Random& random, const std::vector<int>& weights, int total) {
    auto ticket = static_cast<int>(random.below(total));
    std::size_t place = 0;
    while ((ticket -= std::max(weights[place], 0)) >= 0) ++place;
    return place;
}

}  // namespace

const TargetDraws& draws_for(const Capabilities& capabilities) { return repertoire_for(capabilities).draws; }

Schedule::Schedule(Case& subject, Random& random, const Capabilities& capabilities, const Steering& steering)
    : subject_(subject),
      random_(random),
      capabilities_(capabilities),
      steering_(steering),
      repertoire_(repertoire_for(capabilities)),
      policy_(repertoire_.draws.policy.schedule),
      outline_(subject.program, capabilities.placement),
      weights_(repertoire_.kinds.size(), -1) {
    // What the user asked for more of is never left out. Asking for less takes effect in `add`.
    const auto this_case = [&](int weight, int percent) {
        if (percent > 100) return static_cast<int>(std::int64_t{weight} * std::min(percent, 100'000) / 100);
        return percent <= 0 || (steering.subsets && random_.percent(policy_.left_out)) ? 0 : weight;
    };
    for (const std::string& name : capabilities.steps) {
        const StepSpec* spec = find_step(name);
        if (spec == nullptr || weights_[kind_of(*spec)] >= 0) continue;
        const std::size_t kind = kind_of(*spec);
        weights_[kind] = this_case(repertoire_.kinds[kind].weight, steered(name));
        total_weight_ += weights_[kind];
    }
    for (const std::string& tail : capabilities.tails) {
        const int percent = steering.step_percent.empty() ? 100 : steered("split:" + tail);
        tail_weights_.push_back(this_case(repertoire_.weight_in(policy_.tails, tail), percent));
    }
    taken_.reserve(32);
    subject_.steps.reserve(16);
    focus_ = random_.percent(40) ? outline_.stages().size() - 1 : random_.below(outline_.stages().size());
}

int Schedule::steered(std::string_view name) const {
    const auto found = steering_.step_percent.find(name);
    return found != steering_.step_percent.end() ? found->second : 100;
}

std::size_t Schedule::kind_of(const StepSpec& spec) const {
    return static_cast<std::size_t>(&spec - step_table().data());
}

void Schedule::draw_all() {
    draw_steps(static_cast<std::size_t>(random_.between(policy_.min_steps, policy_.max_steps)));
    odd_ = false;
    if (repertoire_.draws.finish != nullptr) repertoire_.draws.finish(*this);
}

void Schedule::draw_steps(std::size_t count) {
    const std::size_t before = subject_.steps.size();
    const bool in_phases = count > 3 && !random_.percent(policy_.any_order);
    for (std::size_t tries = 0; total_weight_ > 0 && tries < 4 * count + 8; ++tries) {
        const std::size_t added = subject_.steps.size() - before;
        if (added >= count) break;
        const std::size_t kind =
            draw_kind(in_phases ? std::optional(static_cast<Phase>(3 * added / count)) : std::nullopt);
        odd_ = random_.percent(policy_.odd);
        run_somewhere(kind);
    }
}

std::size_t Schedule::draw_kind(std::optional<Phase> now) {
    while (true) {
        const std::size_t kind = pick_by_weight(random_, weights_, total_weight_);
        const Phase phase = repertoire_.kinds[kind].phase;
        if (!now || phase == *now) return kind;
        if (random_.percent(phase == Phase::Any ? 55 : phase == Phase::Middle ? 40 : 15)) return kind;
    }
}

void Schedule::draw_like(const Step& model) {
    const std::size_t kind = kind_of(*model.spec);
    if (weights_[kind] < 0) return;
    odd_ = random_.percent(policy_.odd);
    if (!focus_on(model.stage) || !run(kind)) run_somewhere(kind);
}

bool Schedule::run(std::size_t kind) {
    const std::size_t before = subject_.steps.size();
    doubtful_ = false;
    repertoire_.kinds[kind].draw(*this, step_table()[kind]);
    return subject_.steps.size() > before;
}

void Schedule::run_somewhere(std::size_t kind) {
    const std::size_t home = focus_;
    const std::size_t count = outline_.stages().size();
    // Most steps that do not suit this stage wait for another, so that a schedule dwells where it is.
    const std::size_t tries = random_.percent(policy_.same_stage / 2) ? 1 : count;
    for (std::size_t moved = 0; moved < tries; ++moved) {
        focus_ = (home + count - moved) % count;
        if (run(kind)) return move_focus();
    }
    focus_ = stage().loops.empty() ? random_.below(count) : home;
}

void Schedule::move_focus() {
    bool to_new_stage = false;
    visit_names(subject_.steps.back(), {ParamKind::NewStage},
                [&](const std::string& name) { to_new_stage = random_.percent(45) && focus_on(name); });
    if (!to_new_stage && !random_.percent(policy_.same_stage)) focus_ = random_.below(outline_.stages().size());
}

bool Schedule::focus_on(std::string_view name) {
    const OutlineStage* found = outline_.find_stage(name);
    if (found != nullptr) focus_ = static_cast<std::size_t>(found - outline_.stages().data());
    return found != nullptr;
}

void Schedule::follow_with(const std::string& stage, std::string_view step, const std::string& wanted_loop) {
    if (follow_ups_ >= 3 || !random_.percent(policy_.follow_up)) return;
    const StepSpec* spec = find_step(step);
    if (spec == nullptr || weights_[kind_of(*spec)] <= 0 || !focus_on(stage)) return;
    ++follow_ups_;
    odd_ = random_.percent(policy_.odd);
    wanted_loop_ = wanted_loop;
    run(kind_of(*spec));
    wanted_loop_.clear();
    --follow_ups_;
}

void Schedule::dare_if(bool rare_chance) {
    constexpr int times_as_often = 3;
    odd_ |= rare_chance && random_.percent(times_as_often * policy_.odd);
}

bool Schedule::allows(bool legal) {
    doubtful_ |= odd_ && !legal;
    return legal || odd_;
}

const OutlineLoop* Schedule::loop(const OutlineStage& owner, FunctionRef<bool(const OutlineLoop&)> fits) {
    const bool favours_recent = random_.percent(policy_.same_loop);
    const bool seeks_misfit = odd_ && random_.percent(60);
    const OutlineLoop* best = nullptr;
    bool best_fits = false;
    std::uint64_t best_score = 0;
    for (const OutlineLoop& each : owner.loops) {
        const bool fitting = fits(each);
        if (!fitting && !odd_) continue;
        const int rank = (each.name == wanted_loop_ ? 4 : 0) + (seeks_misfit && !fitting ? 2 : 0) +
                         (favours_recent && has_item(recent_loops_, each.name) ? 1 : 0);
        const std::uint64_t score = (std::uint64_t{1} + rank) << 32 | random_.next() >> 32;
        if (score < best_score) continue;
        best = &each;
        best_fits = fitting;
        best_score = score;
    }
    if (best != nullptr) allows(best_fits);
    return best;
}

std::int64_t Schedule::factor(std::optional<std::int64_t> extent) {
    static constexpr auto usual = std::to_array<std::int64_t>({2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 7, 8, 8, 16});
    const FactorKind kind = policy_.factors.draw(random_);
    if (kind == FactorKind::One) return 1;
    if (!extent || *extent < 1) return usual[random_.below(usual.size() - 1)];
    if (kind == FactorKind::Above) return std::min<std::int64_t>(*extent, 64) + random_.between(1, 3);
    if (kind == FactorKind::Divisor) return draw_divisor(random_, *extent);
    const auto below = static_cast<std::size_t>(std::ranges::lower_bound(usual, *extent) - usual.begin());
    return below == 0 ? random_.between(2, 3) : usual[random_.below(below)];
}

std::string Schedule::tail() {
    const int total = std::reduce(tail_weights_.begin(), tail_weights_.end());
    if (total > 0) return capabilities_.tails[pick_by_weight(random_, tail_weights_, total)];
    return capabilities_.tails.empty() ? "guard" : capabilities_.tails.front();
}

std::string Schedule::new_name(std::string_view wanted) {
    const Program& program = subject_.program;
    const auto is_taken = [&](const std::string& name) {
        const auto has_iterator = [&](const Stage& stage) {
            return find_named(stage.spatial, name) != nullptr || find_named(stage.reduce, name) != nullptr;
        };
        return has_item(taken_, name) || outline_.find_tensor(name) != nullptr || program.find_stage(name) != nullptr ||
               program.find_size(name) != nullptr || std::ranges::any_of(program.stages, has_iterator);
    };
    std::string name(wanted);
    for (int number = 2; is_taken(name); ++number) name = std::string(wanted) + std::to_string(number);
    return taken_.emplace_back(std::move(name));
}

bool Schedule::passes_steering(const Step& step) {
    if (steering_.step_percent.empty()) return true;
    return random_.percent(steered(step.name())) &&
           (step.name() != "split" || random_.percent(steered("split:" + step.word("tail"))));
}

bool Schedule::add(Step step) {
    const bool malformed = odd_ && random_.percent(policy_.malformed);
    bool doubtful = std::exchange(doubtful_, false);
    if (weights_[kind_of(*step.spec)] < 0 || outline_.missing_name(step)) return false;
    bool changed = false;
    if (malformed) {
        const Step sound = step;
        malform(step, random_);
        changed = step != sound;
    }
    if (const auto review = repertoire_.draws.review) {
        if (!review(*this, step) || outline_.missing_name(step)) return false;
        doubtful |= std::exchange(doubtful_, false);
    }
    if (!passes_steering(step)) return false;
    // The target will most likely refuse an illegal step, and later steps would then name what it never made.
    append(std::move(step), !changed && (!doubtful || random_.percent(20)));
    return true;
}

bool Schedule::keep(const Step& step) {
    if (outline_.missing_name(step)) return false;
    reserve_names(step);
    append(step, true);
    return true;
}

void Schedule::reserve_names(const Step& step) {
    visit_names(step, {ParamKind::NewLoop, ParamKind::NewStage},
                [&](const std::string& name) { taken_.push_back(name); });
}

void Schedule::append(Step step, bool applies) {
    const bool removes_last_stage = outline_.stages().size() == 1 && step.name().ends_with("inline");
    if (applies && !removes_last_stage) outline_.apply(step);
    recent_loops_.clear();
    visit_names(step, {ParamKind::Loop, ParamKind::NewLoop, ParamKind::OtherLoop},
                [&](const std::string& name) { recent_loops_.push_back(name); });
    if (!focus_on(step.stage)) focus_ = std::min(focus_, outline_.stages().size() - 1);
    subject_.steps.push_back(std::move(step));
}

}  // namespace loopsmith
