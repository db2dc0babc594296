#include "fuzz/campaign/lane.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "fuzz/campaign/last_words.h"
#include "ir/error.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

TargetRecord carried_over(const TargetRecord* earlier, Build build) {
    TargetRecord record;
    // Another build's figures say nothing of this one, but its cases are still not repeated.
    if (earlier != nullptr) record = earlier->build.same_as(build) ? *earlier : TargetRecord{.drawn = earlier->drawn};
    record.build = std::move(build);
    return record;
}

std::uint64_t most_cases(const CampaignSettings& settings) {
    return static_cast<std::uint64_t>(settings.runs.value_or(std::numeric_limits<std::int64_t>::max()));
}

}  // namespace

Lane::Lane(const CampaignSettings& settings, std::uint64_t seed, const TargetInfo& info, const TargetRecord* earlier,
           Folder& folder, Corpus* corpus, Triage::Announce announce)
    : settings_(settings),
      seed_(seed),
      stream_(fmt::format("seed {}, shard {}/{}", seed, settings.shard, settings.shard_count)),
      folder_(folder),
      corpus_(corpus),
      earlier_(carried_over(earlier, build_of(info, settings.target_settings))),
      drawn_earlier_(earlier_.drawn[stream_]),
      triage_(earlier_.build, folder, std::move(announce)),
      source_(settings.source, info.capabilities, corpus,
              settings.steer && settings.seconds && !settings.source.around
                  ? CaseSource::Avoid(std::bind_front(&Triage::steps_to_avoid, &triage_))
                  : nullptr) {}

bool Lane::has_cases_left() const { return claimed_ < most_cases(settings_); }

Lane::Batch Lane::draw(std::uint64_t first, std::uint64_t count, Tally& tally) {
    Batch batch;
    for (std::uint64_t place = first; place < first + count; ++place) {
        const std::uint64_t index = (drawn_earlier_ + place) * settings_.shard_count + settings_.shard;
        try {
            std::optional<Case> given = source_.given(place);
            batch.cases.push_back(given ? std::move(*given) : source_.draw(seed_, index));
            batch.indices.push_back(given ? std::nullopt : std::optional(index));
        } catch (const InternalError& error) {
            ++tally.internal_errors;
            folder_.save_suspect("internal-errors", earlier_.build, {},
                                 fmt::format("drawing case {} of seed {}: {}", index, seed_, error.what()));
        }
    }
    return batch;
}

void Lane::save_fatal(std::span<const Case> suspects) const {
    const std::string folder = fmt::format("{}/internal-errors/{}", settings_.out, earlier_.build.slug());
    for (const Case& subject : suspects) {
        const std::string text = to_string(subject);
        write_atomically(fmt::format("{}/fatal-{}.case", folder, digest(text)), text);
    }
    fmt::print(stderr, "\nloopsmith: Loopsmith itself crashed. What it was checking is in {}/fatal-*.case\n", folder);
}

std::optional<Outcome> Lane::check_alone(const Case& subject, const Tools& tools, Tally& tally) {
    const auto save = [&] { save_fatal({&subject, 1}); };
    const LastWords last_words(save);
    try {
        return tools.target.screen(
            subject, [&](const Outcome& failure) { return triage_.is_familiar(subject, failure, tools); });
    } catch (const UserError&) {
        const std::optional<std::string> cause = rejection(subject.program);
        if (!cause) throw;
        ++tally.rejected_programs;
        folder_.save_suspect("rejected-programs", earlier_.build, subject, *cause);
    } catch (const InternalError& error) {
        ++tally.internal_errors;
        folder_.save_suspect("internal-errors", earlier_.build, subject, error.what());
    }
    return std::nullopt;
}

void Lane::check_batch(Batch batch, const Tools& tools, const std::function<double()>& now, Tally& tally) {
    std::vector<Outcome> outcomes;
    try {
        const auto save = [&] { save_fatal(batch.cases); };
        const LastWords last_words(save);
        if (batch.cases.size() > 1) outcomes = tools.target.check(batch.cases);
    } catch (const UserError&) {
        outcomes.clear();  // each case is checked alone, to find the one at fault
    } catch (const InternalError&) {
        outcomes.clear();
    }
    for (std::size_t index = 0; index < batch.cases.size(); ++index) {
        Case& subject = batch.cases[index];
        std::optional<Outcome> outcome =
            outcomes.empty() ? check_alone(subject, tools, tally) : std::move(outcomes[index]);
        // A check that the end of the campaign cut short tells nothing.
        if (!outcome || (outcome->verdict == Verdict::Inconclusive && tools.should_stop())) continue;
        tally.add(subject, *outcome);
        if (corpus_ != nullptr) corpus_->offer(subject, *outcome);
        if (outcome->lifter_disagrees) {
            folder_.save_suspect("disagreements", earlier_.build, subject, outcome->detail);
        } else if (outcome->flaky && !is_finding(outcome->verdict)) {
            folder_.save_suspect("flaky", earlier_.build, subject, outcome->detail);
        }
        if (!is_finding(outcome->verdict)) continue;
        const std::optional<std::uint64_t>& drawn = batch.indices[index];
        std::string origin = drawn ? fmt::format("case {} of seed {}", *drawn, seed_) : "a given case";
        triage_.submit({{std::move(subject), std::move(*outcome)}, std::move(origin), now()}, tools);
    }
}

void Lane::check(std::size_t count, const Tools& tools, const std::function<double()>& now) {
    const std::uint64_t first = claimed_.fetch_add(count);
    const std::uint64_t end = std::min<std::uint64_t>(first + count, most_cases(settings_));
    const std::uint64_t batch_size = std::max<std::size_t>(1, tools.target.batch_size());
    Tally tally;
    for (std::uint64_t place = first; place < end && !tools.should_stop(); place += batch_size) {
        check_batch(draw(place, std::min(batch_size, end - place), tally), tools, now, tally);
    }
    const std::scoped_lock lock(mutex_);
    tally_.add(tally);
}

TargetRecord Lane::this_run() {
    const std::int64_t reductions = triage_.reductions();
    const std::scoped_lock lock(mutex_);
    return {earlier_.build, tally_, reductions};
}

TargetRecord Lane::all_runs() {
    const TargetRecord current = this_run();
    TargetRecord record = earlier_;
    record.tally.add(current.tally);
    record.reductions += current.reductions;
    record.drawn[stream_] = drawn_earlier_ + std::min(claimed_.load(), most_cases(settings_));
    return record;
}

}  // namespace loopsmith
