#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <cmath>

#include "cli/campaign_output.h"
#include "cli/stop_signals.h"
#include "cli/target_options.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/known.h"
#include "ir/error.h"
#include "reports/markdown.h"
#include "reports/terminal.h"

namespace loopsmith::cli {
namespace {

constexpr double default_seconds = 60;

struct FuzzOptions {
    CampaignSettings campaign{.out = "loopsmith-out", .jobs = 0};
    std::string time;
    std::string shard;
    std::string around;
    TargetOptions targets;
    CampaignOutput output;
};

double seconds_in(const std::string& text) {
    double seconds = 0;
    if (absl::Duration duration; absl::ParseDuration(text, &duration)) {
        seconds = absl::ToDoubleSeconds(duration);
    } else if (!absl::SimpleAtod(text, &seconds)) {
        seconds = 0;
    }
    if (seconds > 0 && std::isfinite(seconds)) return seconds;
    throw UserError(fmt::format("--time {}: give a time above zero, such as 90s, 10m or 1h30m", text));
}

void read_shard(const std::string& text, CampaignSettings& settings) {
    const std::size_t slash = text.find('/');
    if (slash != std::string::npos && absl::SimpleAtoi(text.substr(0, slash), &settings.shard) &&
        absl::SimpleAtoi(text.substr(slash + 1), &settings.shard_count) && settings.shard >= 0 &&
        settings.shard < settings.shard_count) {
        return;
    }
    throw UserError(fmt::format("--shard {}: give K/N, where K counts from 0 to N - 1", text));
}

CampaignSettings settings_from(const FuzzOptions& options) {
    CampaignSettings settings = options.campaign;
    if (settings.out.empty()) throw UserError("--out needs a folder's name");
    if (settings.runs && *settings.runs < 1) throw UserError(fmt::format("--runs {}: give at least 1", *settings.runs));
    if (!options.time.empty()) settings.seconds = seconds_in(options.time);
    if (!settings.seconds && !settings.runs) settings.seconds = default_seconds;
    if (!options.shard.empty()) read_shard(options.shard, settings);
    if (!options.around.empty()) {
        Case subject = load_valid_case(options.around);
        settings.source.around = {std::move(subject.program), std::move(subject.options), std::move(subject.steps)};
    }
    settings.jobs = job_count(settings.jobs);
    settings.targets = options.targets.names();
    settings.target_settings = options.targets.settings();
    if (options.targets.targets.empty()) std::erase(settings.targets, settings.baseline);
    return settings;
}

Record run_with_progress(const CampaignSettings& settings) {
    ProgressLine line;
    return run_campaign(settings, {.page = finding_page,
                                   .on_start = std::bind_front(&ProgressLine::start, &line),
                                   .on_progress = std::bind_front(&ProgressLine::update, &line),
                                   .on_finding = std::bind_front(&ProgressLine::found, &line),
                                   .interrupted = stop_requested});
}

int fuzz(const FuzzOptions& options) {
    const CampaignSettings settings = settings_from(options);
    catch_stop_signals();
    return options.output.deliver(run_with_progress(settings), settings.out + "/report.html");
}

Flags flags_of(FuzzOptions& options) {
    CampaignSettings& campaign = options.campaign;
    const FlagStyle folder{.value_name = "DIR"};
    const FlagStyle steps{.value_name = "STEP,..", .commas = true};
    return options.output.flags(options.targets.flags({
        {"--time", &options.time, "How long, reduction included (default: 60s)", {.value_name = "TIME"}},
        {"--runs", &campaign.runs, "How many cases for each target", {.value_name = "N"}},
        {"--seed", &campaign.seed, "The seed (default: the folder's, or a random one)", {.value_name = "S"}},
        jobs_flag(campaign.jobs),
        {"-o,--out", &campaign.out, "The campaign's folder; the same one resumes", folder},
        {"--known", &campaign.known, "Findings that match these cases do not fail the run", folder},
        {"--baseline", &campaign.baseline, "Nor do those that this other build shares", {.value_name = "TARGET"}},
        {"--corpus", &campaign.corpus, "Keep a corpus between runs", folder},
        {"--around", &options.around, "Check only mutations of this case", {.value_name = "FILE"}},
        {"--focus", &campaign.source.focus, "Put one of these steps in every schedule", steps},
        {"--skip", &campaign.source.skip, "Leave these steps out", steps},
        {"--shard", &options.shard, "Be shard K of N, from 0", {.value_name = "K/N"}},
    }));
}

const Command command = make_command<FuzzOptions>("fuzz", "Run a campaign", fuzz, flags_of);
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
