#include "fuzz/campaign/campaign.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "fuzz/campaign/lane.h"
#include "fuzz/campaign/quota.h"
#include "fuzz/campaign/stopwatch.h"
#include "ir/error.h"
#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

// How long a job stays with one target before it looks at the others, and at the waiting failures.
constexpr double turn_seconds = 0.03;
constexpr std::size_t largest_turn = 1024;
constexpr double progress_seconds = 0.25;
constexpr double checkpoint_seconds = 2;
// For the checks that are under way at the deadline.
constexpr double grace_seconds = 1;

// One job's own targets, and the time that it gave to each.
struct Station {
    Lane* lane;
    std::unique_ptr<Target> target;
    double checking_seconds = 0;
    double triage_seconds = 0;
    std::size_t turn = 1;
};

struct Job {
    std::vector<Station> stations;
    std::unique_ptr<Target> baseline;
    std::atomic<double> triage_since = -1;  // on the campaign's clock, while it examines a failure
};

class Campaign {
public:
    Campaign(const CampaignSettings& settings, const CampaignHooks& hooks)
        : settings_(settings),
          hooks_(hooks),
          quota_(settings.jobs, settings.seconds),
          jobs_(static_cast<std::size_t>(settings.jobs)) {
        validate(settings.source);
        const std::vector<KnownCase> known = load_known(settings.known);
        open_targets(jobs_.front());
        if (!settings.corpus.empty()) corpus_.emplace(settings.corpus);
        folder_.emplace(settings.out, hooks.page);
        open_lanes();
        hooks.on_start(this_run());
        checkpoint();
        take_over(known);
    }

    Record run() {
        clock_ = {};
        std::atomic<std::size_t> running = jobs_.size();
        std::vector<std::jthread> threads;
        for (Job& job : jobs_) {
            threads.emplace_back([&] {
                guarded([&] { work(job); });
                --running;
            });
        }
        watch(running);
        threads.clear();
        interrupt_processes(false);
        return finish();
    }

private:
    void open_targets(Job& job) const {
        for (std::size_t index = 0; index < settings_.targets.size(); ++index) {
            job.stations.push_back({index < lanes_.size() ? lanes_[index].get() : nullptr,
                                    hooks_.open(settings_.targets[index], settings_.target_settings)});
        }
        if (!settings_.baseline.empty()) job.baseline = open_thorough(settings_.baseline);
    }

    // For cases that are known to fail: by default only a share of cases runs natively.
    [[nodiscard]] std::unique_ptr<Target> open_thorough(const std::string& name) const {
        TargetSettings thorough = settings_.target_settings;
        if (thorough.mode == Mode::Auto) thorough.mode = Mode::Both;
        return hooks_.open(name, thorough);
    }

    void open_lanes() {
        const std::optional<Record> earlier = folder_->earlier();
        resumed_ = earlier.has_value();
        earlier_ = earlier.value_or(Record());
        seed_ = settings_.seed.value_or(earlier ? earlier->seed : std::random_device()());
        std::map<std::string, std::string> slugs;
        for (Station& station : jobs_.front().stations) {
            const TargetInfo& info = station.target->info();
            const auto [other, added] = slugs.emplace(build_of(info, {}).slug(), info.name);
            if (!added) {
                throw UserError(
                    fmt::format("{} and {} would share their findings' IDs: run two campaigns, or make one "
                                "the --baseline",
                                other->second, info.name));
            }
            lanes_.push_back(std::make_unique<Lane>(settings_, seed_, info, earlier_.find_target(info.name), *folder_,
                                                    corpus_ ? &*corpus_ : nullptr,
                                                    std::bind_front(&Campaign::announce, this)));
            station.lane = lanes_.back().get();
        }
    }

    void take_over(const std::vector<KnownCase>& known) {
        Job& job = jobs_.front();
        if (known.empty() && !resumed_) return;
        try {
            for (Station& station : job.stations) {
                const std::unique_ptr<Target> thorough = open_thorough(station.target->info().name);
                const Tools tools{*thorough, job.baseline.get(), hooks_.interrupted};
                station.lane->triage().learn_known(known, tools);
                station.lane->triage().resume(earlier_.findings, earlier_.seconds, tools);
            }
        } catch (const Examiner::Interrupted&) {
            throw UserError("interrupted before the campaign began; the folder keeps its findings");
        }
        earlier_.findings.clear();
    }

    void announce(const Finding& finding) {
        const std::scoped_lock lock(mutex_);
        new_findings_ += finding.known() ? 0 : 1;
        hooks_.on_finding(finding);
    }

    // The first error ends the campaign, in good order.
    void guarded(FunctionRef<void()> action) {
        const auto fail = [&](std::string message) {
            const std::scoped_lock lock(mutex_);
            if (error_.empty()) error_ = std::move(message);
            stopping_ = true;
        };
        try {
            action();
        } catch (const UserError& error) {
            if (!processes_interrupted()) fail(error.what());
        } catch (const std::exception& error) {
            fail(fmt::format("internal error: {}", error.what()));
        }
    }

    [[nodiscard]] bool out_of_time(double grace = 0) const {
        return settings_.seconds && clock_.seconds() >= *settings_.seconds + grace;
    }
    [[nodiscard]] bool should_stop() const { return stopping_ || hooks_.interrupted() || out_of_time(); }

    [[nodiscard]] double triage_seconds() const {
        double seconds = triage_seconds_;
        for (const Job& job : jobs_) {
            if (const double since = job.triage_since; since >= 0) seconds += clock_.seconds() - since;
        }
        return seconds;
    }

    void work(Job& job) {
        if (job.stations.empty()) open_targets(job);
        while (!should_stop()) {
            Station* next = next_to_check(job);
            if (Station* station = next_to_examine(job, next == nullptr)) {
                examine(job, *station, next == nullptr);
            } else if (next != nullptr) {
                check(job, *next);
            } else {
                return;
            }
        }
    }

    Station* next_to_check(Job& job) const {
        Station* next = nullptr;
        const bool winding_down = quota_.winding_down(clock_.seconds());
        for (Station& station : job.stations) {
            if (!station.lane->has_cases_left() || (winding_down && station.lane->triage().saw_failure())) continue;
            if (next == nullptr || station.checking_seconds < next->checking_seconds) next = &station;
        }
        return next;
    }

    // Once --runs is met, the failures that look new are examined whatever the quota says.
    [[nodiscard]] bool past_quota_rules(const Station& station, bool idle) const {
        return idle && !station.lane->has_cases_left();
    }

    Station* next_to_examine(Job& job, bool idle) const {
        const double spent = triage_seconds();
        const double elapsed = clock_.seconds();
        Station* next = nullptr;
        Urgency highest = Urgency::None;
        for (Station& station : job.stations) {
            const Urgency urgency = station.lane->triage().waiting();
            const bool allowed = urgency == Urgency::Urgent
                                     ? past_quota_rules(station, idle) || quota_.allows_urgent(spent, elapsed)
                                     : urgency == Urgency::Routine && !idle && quota_.allows_routine(spent, elapsed);
            if (allowed &&
                (urgency > highest || (urgency == highest && station.triage_seconds < next->triage_seconds))) {
                next = &station;
                highest = urgency;
            }
        }
        return next;
    }

    void examine(Job& job, Station& station, bool idle) {
        const bool unlimited = past_quota_rules(station, idle);
        const double start = job.triage_since = clock_.seconds();
        station.lane->triage().work({*station.target, job.baseline.get(), [&] {
                                         return should_stop() || (!unlimited && quota_.exhausted(triage_seconds()));
                                     }});
        const double seconds = clock_.seconds() - start;
        job.triage_since = -1;
        triage_seconds_ += seconds;
        station.triage_seconds += seconds;
    }

    void check(Job& job, Station& station) {
        const Stopwatch watch;
        const std::size_t batch = std::max<std::size_t>(1, station.target->batch_size());
        station.lane->check(station.turn * batch, {*station.target, job.baseline.get(), [&] { return should_stop(); }},
                            [&] { return earlier_.seconds + clock_.seconds(); });
        const double seconds = watch.seconds();
        station.checking_seconds += seconds;
        station.turn =
            std::clamp<std::size_t>(seconds < turn_seconds ? station.turn * 2 : station.turn / 2, 1, largest_turn);
    }

    void watch(const std::atomic<std::size_t>& running) {
        double next_progress = progress_seconds;
        double next_checkpoint = progress_seconds;
        while (running > 0) {
            usleep(clock_.seconds() < 1 ? 2'000 : 20'000);
            if (stopping_ || hooks_.interrupted() || out_of_time(grace_seconds)) interrupt_processes();
            const double now = clock_.seconds();
            if (now >= next_progress) {
                report_progress();
                next_progress = now + progress_seconds;
            }
            if (now >= next_checkpoint) {
                guarded([&] { checkpoint(); });
                next_checkpoint = now + std::min(now, checkpoint_seconds);
            }
        }
    }

    void report_progress() {
        Progress progress{.seconds = clock_.seconds()};
        for (const TargetRecord& target : this_run().targets) {
            progress.cases += target.tally.cases;
            for (int verdict = 0; verdict < verdict_count; ++verdict) {
                if (is_finding(static_cast<Verdict>(verdict))) progress.failures += target.tally.verdicts.at(verdict);
            }
        }
        const std::scoped_lock lock(mutex_);
        progress.new_findings = new_findings_;
        hooks_.on_progress(progress);
    }

    Record this_run() {
        Record record{.folder = settings_.out,
                      .loopsmith_version = LOOPSMITH_VERSION,
                      .seed = seed_,
                      .shard_count = settings_.shard_count,
                      .shards = {settings_.shard},
                      .seconds = clock_.seconds(),
                      .triage_seconds = triage_seconds()};
        record.job_seconds = record.seconds * settings_.jobs;
        for (const auto& lane : lanes_) record.targets.push_back(lane->this_run());
        return record;
    }

    // Saves this run's figures on top of the earlier runs'.
    void save(Record record) {
        record.seconds += earlier_.seconds;
        record.job_seconds += earlier_.job_seconds;
        record.triage_seconds += earlier_.triage_seconds;
        record.targets = earlier_.targets;
        for (const auto& lane : lanes_) {
            TargetRecord target = lane->all_runs();
            record.target(target.build.target) = target;
        }
        folder_->save(record);
    }

    void checkpoint() {
        save(this_run());
        for (const auto& lane : lanes_) lane->triage().save_counts();
    }

    Record finish() {
        Record record = this_run();
        record.check_health();
        for (const auto& lane : lanes_) {
            guarded([&] { std::ranges::move(lane->triage().finish(), std::back_inserter(record.findings)); });
        }
        record.sort_findings();
        record.finished = error_.empty() && !hooks_.interrupted();
        guarded([&] { save(record); });
        record.error = error_;
        return record;
    }

    const CampaignSettings& settings_;
    const CampaignHooks& hooks_;
    const Quota quota_;
    Stopwatch clock_;
    std::optional<Corpus> corpus_;
    std::optional<Folder> folder_;
    bool resumed_ = false;
    Record earlier_;
    std::uint64_t seed_ = 0;
    std::vector<std::unique_ptr<Lane>> lanes_;
    std::deque<Job> jobs_;

    std::atomic<bool> stopping_ = false;
    std::atomic<double> triage_seconds_ = 0;
    std::mutex mutex_;  // over the hooks and what follows
    std::int64_t new_findings_ = 0;
    std::string error_;
};

}  // namespace

Record run_campaign(const CampaignSettings& settings, const CampaignHooks& hooks) {
    return Campaign(settings, hooks).run();
}

}  // namespace loopsmith
