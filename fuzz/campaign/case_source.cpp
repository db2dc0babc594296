#include "fuzz/campaign/case_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/case_seed.h"
#include "fuzz/campaign/defect_key.h"
#include "ir/error.h"

namespace loopsmith {
namespace {

constexpr int focus_percent = 500;
constexpr int focus_attempts = 20;
constexpr int corpus_percent = 25;
constexpr int longest_walk = 4;
constexpr int avoid_attempts = 3;

bool is_among(const Step& step, const std::vector<std::string>& names) {
    return std::ranges::any_of(names, [&](const std::string& name) {
        return name == step.name() || (step.name() == "split" && name == "split:" + step.word("tail"));
    });
}

void require_step(const std::string& name, std::string_view flag) {
    const StepSpec* spec = find_step(step_name(name));
    const auto is_tail = [&](std::string_view tail) { return name == fmt::format("split:{}", tail); };
    if (spec != nullptr && (name == spec->name || std::ranges::any_of(spec->params.back().choices, is_tail))) return;
    throw UserError(fmt::format("{} {}: there is no such step; `loopsmith steps` lists them", flag, name));
}

}  // namespace

void validate(const SourceSettings& settings) {
    for (const std::string& name : settings.skip) require_step(name, "--skip");
    for (const std::string& name : settings.focus) {
        require_step(name, "--focus");
        if (std::ranges::count(settings.skip, name) > 0) {
            throw UserError(fmt::format("{} is named by both --focus and --skip", name));
        }
    }
}

CaseSource::CaseSource(SourceSettings settings, Capabilities capabilities, Corpus* corpus, Avoid avoid)
    : settings_(std::move(settings)),
      capabilities_(std::move(capabilities)),
      corpus_(corpus),
      avoid_(std::move(avoid)) {
    for (const std::string& name : settings_.focus) steering_.step_percent[name] = focus_percent;
    for (const std::string& name : settings_.skip) steering_.step_percent[name] = 0;
}

Case CaseSource::without_skipped(Case subject) const {
    std::erase_if(subject.steps, [&](const Step& step) { return is_among(step, settings_.skip); });
    return subject;
}

std::optional<Case> CaseSource::given(std::uint64_t place) const {
    if (settings_.around) return place == 0 ? std::optional(without_skipped(*settings_.around)) : std::nullopt;
    // Every other place, so that a large corpus leaves time for new cases.
    if (corpus_ == nullptr || place % 2 != 0) return std::nullopt;
    return corpus_->initial(place / 2).transform([&](Case subject) { return without_skipped(std::move(subject)); });
}

Case CaseSource::draw_once(Random& random, const Steering& steering) const {
    std::optional<Case> parent = settings_.around;
    if (!parent && corpus_ != nullptr && random.percent(corpus_percent)) parent = corpus_->pick(random);
    if (!parent) return without_skipped(generate_case(random, capabilities_, steering));
    for (std::int64_t left = random.between(1, longest_walk); left > 0; --left) {
        parent = mutate_case(*parent, random, capabilities_, steering);
    }
    return without_skipped(std::move(*parent));
}

Case CaseSource::draw_focused(Random& random, const Steering& steering) const {
    for (int attempt = 1;; ++attempt) {
        Case subject = draw_once(random, steering);
        const auto in_focus = [&](const Step& step) { return is_among(step, settings_.focus); };
        if (settings_.focus.empty() || attempt == focus_attempts || std::ranges::any_of(subject.steps, in_focus)) {
            return subject;
        }
    }
}

Case CaseSource::draw(std::uint64_t seed, std::uint64_t index) const {
    Random start = random_for_case(seed, index);
    Random random = start;
    Case subject = draw_focused(random, steering_);
    if (!avoid_) return subject;

    Steering steering = steering_;
    for (int attempt = 0; attempt < avoid_attempts; ++attempt) {
        const std::optional<Tags> steps = avoid_(subject, random);
        if (!steps) break;
        // The same program gets a schedule without one of the defect's steps. If it needs none, the program must go.
        if (steps->empty()) {
            start = random;
        } else {
            steering.step_percent[steering_name(random.percent(50) ? chief_step(*steps) : random.pick(*steps))] = 0;
        }
        random = start;
        subject = draw_focused(random, steering);
    }
    return subject;
}

}  // namespace loopsmith
