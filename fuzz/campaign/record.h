#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fuzz/campaign/finding.h"

namespace loopsmith {

// The row of the step table for refusals that name no step.
inline constexpr std::string_view whole_schedule_row = "(whole schedule)";

struct StepTally {
    std::int64_t tried = 0;
    std::int64_t applied = 0;
    std::map<std::string, std::int64_t> refused;  // by rule
};

// What one target made of many cases.
struct Tally {
    std::int64_t cases = 0;
    std::int64_t native_cases = 0;
    std::int64_t steps_tried = 0;
    std::int64_t steps_applied = 0;
    std::int64_t lifter_disagreements = 0;
    std::int64_t unrepeated = 0;         // crashes and hangs that a fresh worker did not show
    std::int64_t rejected_programs = 0;  // ours, and yet invalid
    std::int64_t internal_errors = 0;
    std::array<std::int64_t, verdict_count> verdicts{};
    std::map<std::string, StepTally> steps;  // by kind

    void add(const Case& subject, const Outcome& outcome);
    void add(const Tally& other);
    [[nodiscard]] std::int64_t count(Verdict verdict) const { return verdicts.at(static_cast<std::size_t>(verdict)); }
};

struct TargetRecord {
    Build build;
    Tally tally;
    std::int64_t reductions = 0;
    // How many cases were drawn, by seed and shard.
    std::map<std::string, std::uint64_t> drawn;
};

// What a campaign did and found.
struct Record {
    std::string folder;
    std::string loopsmith_version;
    std::uint64_t seed = 0;
    int shard_count = 1;
    std::vector<int> shards;
    bool merged = false;
    bool finished = false;
    double seconds = 0;
    double job_seconds = 0;
    double triage_seconds = 0;  // the part of job_seconds spent on failures
    std::vector<TargetRecord> targets;
    std::vector<Finding> findings;
    std::vector<std::string> problems;  // reasons for which it is not green, even with no finding
    std::string error;                  // what ended it early

    [[nodiscard]] const TargetRecord* find_target(std::string_view name) const;
    // Adds an empty one if there is none.
    TargetRecord& target(const std::string& name);
    [[nodiscard]] std::string finding_folder(const Finding& finding) const;
    [[nodiscard]] std::size_t new_findings() const;
    // 0, 1 or 2.
    [[nodiscard]] int exit_status() const;
    // New ones first, then reduced ones, then silent ones, then in the order of discovery.
    void sort_findings();
    // Adds a problem for each target that was not really tested.
    void check_health();
};

}  // namespace loopsmith
