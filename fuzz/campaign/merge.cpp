#include "fuzz/campaign/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "fuzz/campaign/buckets.h"
#include "ir/error.h"

namespace loopsmith {
namespace {

std::string described(const Build& build) {
    if (build.library_bytes == 0) return build.summary();
    return fmt::format("{} ({}, {} bytes)", build.summary(), build.library, build.library_bytes);
}

void require_compatible(const Record& left, const Record& right) {
    const auto refuse = [&](const std::string& one, const std::string& other) {
        throw UserError(fmt::format("cannot merge different builds: {} has {}, and {} has {}", left.folder, one,
                                    right.folder, other));
    };
    if (left.loopsmith_version != right.loopsmith_version) {
        refuse("Loopsmith " + left.loopsmith_version, "Loopsmith " + right.loopsmith_version);
    }
    if (left.shard_count != right.shard_count) {
        throw UserError(fmt::format("{} is one of {} shards, and {} is one of {}: they are not one campaign",
                                    left.folder, left.shard_count, right.folder, right.shard_count));
    }
    for (const TargetRecord& one : left.targets) {
        for (const TargetRecord& other : right.targets) {
            if (one.build.slug() != other.build.slug()) continue;
            if (!one.build.same_as(other.build)) refuse(described(one.build), described(other.build));
            for (const auto& [stream, count] : one.drawn) {
                if (!other.drawn.contains(stream)) continue;
                throw UserError(fmt::format("{} and {} both hold {} of {}: its cases would count twice", left.folder,
                                            right.folder, stream, one.build.target));
            }
        }
    }
}

void add_figures(Record& merged, const Record& part) {
    merged.seconds = std::max(merged.seconds, part.seconds);
    merged.job_seconds += part.job_seconds;
    merged.triage_seconds += part.triage_seconds;
    merged.shards.insert(merged.shards.end(), part.shards.begin(), part.shards.end());
    for (const TargetRecord& added : part.targets) {
        TargetRecord& target = merged.target(added.build.target);
        target.build = added.build;
        target.tally.add(added.tally);
        target.reductions += added.reductions;
        target.drawn.insert(added.drawn.begin(), added.drawn.end());
    }
    if (!part.finished) merged.problems.push_back(fmt::format("{} did not run to its end", part.folder));
    if (part.merged) return;
    for (const std::string& problem : part.problems) merged.problems.push_back(part.folder + ": " + problem);
}

void name_missing_shards(Record& merged) {
    std::ranges::sort(merged.shards);
    merged.shards.erase(std::unique(merged.shards.begin(), merged.shards.end()), merged.shards.end());
    std::vector<int> missing;
    for (int shard = 0; shard < merged.shard_count; ++shard) {
        if (!std::ranges::binary_search(merged.shards, shard)) missing.push_back(shard);
    }
    if (missing.empty()) return;
    merged.problems.push_back(fmt::format("missing shard{} {} of {}", missing.size() > 1 ? "s" : "",
                                          fmt::join(missing, ", "), merged.shard_count));
}

// A shard that was killed has failures that no finding stands for yet.
void copy_pending(const Record& part, const Folder& folder, Record& merged) {
    for (const TargetRecord& target : part.targets) {
        const std::string pending = pending_folder(part.folder, target.build);
        const std::vector<std::string> names = names_in(pending);
        for (const std::string& name : names) {
            std::ignore = folder.save_pending(target.build, read_whole(fmt::format("{}/{}", pending, name)));
        }
        if (part.finished || names.empty()) continue;
        merged.problems.push_back(fmt::format("{} left {} failures unexamined: run `fuzz --out {}` to reduce them",
                                              part.folder, names.size(), merged.folder));
    }
}

std::vector<Finding> distinct_findings(std::vector<Record> records) {
    std::vector<Finding> findings;
    for (Record& record : records) std::ranges::move(record.findings, std::back_inserter(findings));
    // The plainest first, so that a finding which another shard knows as an alias joins that one.
    std::ranges::sort(findings, {}, [](const Finding& finding) { return finding.example.traits.weight(); });
    std::map<std::string, Buckets> by_target;
    for (Finding& finding : std::exchange(findings, {})) {
        Buckets& buckets = by_target[finding.build.slug()];
        buckets.add(std::move(finding));
    }
    for (auto& [target, buckets] : by_target) {
        for (auto& [id, bucket] : buckets.all()) findings.push_back(std::move(bucket.finding));
    }
    return findings;
}

}  // namespace

Record merge_campaigns(const std::string& out, const std::vector<std::string>& parts, const PageWriter& page) {
    Record merged{.folder = out, .merged = true, .finished = true};
    std::vector<Record> records;
    for (const std::string& part : parts) {
        // A shard that never started has no folder, and the others are still worth merging.
        if (!path_exists(part + "/campaign.json")) {
            merged.problems.push_back(fmt::format("{} is not a campaign's folder", part));
            continue;
        }
        Record record = load_campaign(part);
        for (const Record& other : records) require_compatible(other, record);
        records.push_back(std::move(record));
    }
    if (records.empty()) throw UserError(fmt::format("nothing to merge: {}", fmt::join(merged.problems, "; ")));

    const Folder folder(out, page);
    const Record replaced = folder.earlier().value_or(merged);
    if (!replaced.merged) {
        throw UserError(fmt::format("{} holds a campaign of its own: the first argument names a new folder", out));
    }
    merged.loopsmith_version = records.front().loopsmith_version;
    merged.seed = records.front().seed;
    merged.shard_count = records.front().shard_count;
    for (const Record& record : records) {
        add_figures(merged, record);
        copy_pending(record, folder, merged);
    }
    name_missing_shards(merged);
    merged.findings = distinct_findings(std::move(records));
    for (const Finding& finding : merged.findings) folder.save(finding);
    for (const Finding& finding : replaced.findings) {
        if (std::ranges::count(merged.findings, finding.id, &Finding::id) == 0) folder.remove(finding);
    }
    merged.sort_findings();
    folder.save(merged);
    return merged;
}

}  // namespace loopsmith
