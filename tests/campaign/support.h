#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <string>

#include "fuzz/campaign/campaign.h"
#include "ir/error.h"
#include "ir/outline.h"
#include "ir/parse.h"
#include "ir/print.h"

namespace loopsmith {

// A folder that lasts as long as one test.
class Scratch {
public:
    Scratch() : path_(testing::TempDir() + "loopsmith-campaign-XXXXXX") { mkdtemp(path_.data()); }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { remove_path(path_); }

    [[nodiscard]] std::string operator/(const std::string& name) const { return path_ + "/" + name; }

private:
    std::string path_;
};

inline bool has_step(const Case& subject, std::string_view name) {
    return std::ranges::any_of(subject.steps, [&](const Step& step) { return step.name() == name; });
}

// A compiler whose bugs are a function of the case. The function sees only the steps whose names exist.
class ScriptedTarget : public Target {
public:
    using Script = std::function<Outcome(const Case&)>;

    ScriptedTarget(const std::string& name, Script script, std::string version = "1.0")
        : info_{name, "toy", std::move(version), "", engine_capabilities()}, script_(std::move(script)) {}

    [[nodiscard]] const TargetInfo& info() const override { return info_; }
    [[nodiscard]] std::size_t batch_size() const override { return batch; }
    std::vector<Checkpoint> trace(const Case& subject) override {
        return tracer ? tracer(subject) : std::vector<Checkpoint>();
    }
    std::optional<std::string> reproducer(const Case& /*subject*/) override { return "toy reproducer\n"; }

    std::vector<Outcome> check(std::span<const Case> cases) override {
        std::vector<Outcome> outcomes;
        for (const Case& subject : cases) outcomes.push_back(judge(subject));
        return outcomes;
    }

    std::size_t batch = 1;
    std::function<std::vector<Checkpoint>(const Case&)> tracer;

private:
    Outcome judge(const Case& subject) {
        Case applied{subject.program, subject.options};
        std::vector<Refusal> refusals;
        Outline outline(subject.program);
        for (const Step& step : subject.steps) {
            if (std::optional<Refusal> refusal = outline.missing_name(step)) {
                refusal->step = static_cast<int>(&step - subject.steps.data());
                refusals.push_back(*refusal);
            } else {
                outline.apply(step);
                applied.steps.push_back(step);
            }
        }
        Outcome outcome = script_(applied);
        if (outcome.verdict != Verdict::Refused) outcome.steps_applied = static_cast<int>(applied.steps.size());
        outcome.refusals.insert(outcome.refusals.end(), refusals.begin(), refusals.end());
        return outcome;
    }

    TargetInfo info_;
    Script script_;
};

template <typename Action>
std::string user_error_of(Action action) {
    try {
        action();
    } catch (const UserError& error) {
        return error.what();
    }
    return "no error";
}

}  // namespace loopsmith
