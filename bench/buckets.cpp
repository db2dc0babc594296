#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/target_options.h"
#include "fuzz/campaign/campaign.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "transforms/rules.h"

// Waived rules are defects whose causes we know. The campaign is not told which one fired: only this file asks.
namespace loopsmith::bench {
namespace {

struct BucketsOptions {
    cli::TargetOptions target;
    CampaignSettings campaign{.targets = {"engine"}, .seed = 0};
    double seconds = 30;
    std::uint64_t rules = 10;
    bool no_steering = false;
};

std::vector<std::string> some_waivable_rules(std::uint64_t seed, std::size_t count) {
    std::vector<std::string> names;
    for (const RuleInfo& rule : rule_table()) {
        if (rule.waivable) names.emplace_back(rule.name);
    }
    Random random(seed);
    while (names.size() > count) names.erase(names.begin() + static_cast<std::ptrdiff_t>(random.below(names.size())));
    return names;
}

// The rules without whose waiver the case is right.
Tags causes_of(const std::string& text, const std::vector<std::string>& waived) {
    const Case subject = parse_case(text);
    Tags causes;
    for (const std::string& rule : waived) {
        TargetSettings others{.waived = waived};
        std::erase(others.waived, rule);
        if (!is_finding(open_target("engine", others)->check_one(subject).verdict)) causes.push_back(rule);
    }
    return to_tags(std::move(causes));
}

std::size_t median(std::vector<std::size_t> values) {
    std::ranges::sort(values);
    return values.empty() ? 0 : values[values.size() / 2];
}

std::size_t lines_of(std::string_view text) {
    const auto ends_a_line = [&](const char& letter) { return letter == '\n' && *(&letter - 1) != '\n'; };
    return static_cast<std::size_t>(std::ranges::count_if(text.substr(1), ends_a_line));
}

void print_against_causes(const Record& record, const std::vector<std::string>& waived) {
    std::set<std::string> reported;
    std::vector<std::size_t> steps;
    std::vector<std::size_t> lines;
    int mixed = 0;
    for (const Finding& finding : record.findings) {
        const Tags causes = causes_of(finding.example.text, waived);
        reported.insert(causes.begin(), causes.end());
        std::set<std::string> strangers;
        for (const std::string& variant : finding.variants) {
            const Tags others = causes_of(variant, waived);
            if (common_tags(others, causes).empty()) strangers.insert(others.begin(), others.end());
        }
        mixed += strangers.empty() ? 0 : 1;
        steps.push_back(parse_case(finding.example.text).steps.size());
        lines.push_back(lines_of(finding.example.text));
        fmt::print("{} {:6.1f}s {:6}  {:32} {}{}{}\n", finding.id, finding.first_seen_seconds, finding.count,
                   fmt::to_string(fmt::join(causes, " ")), finding.title(), strangers.empty() ? "" : "; mixed with ",
                   fmt::join(strangers, " "));
    }
    for (const std::string& rule : waived) {
        if (!reported.contains(rule)) fmt::print("not reported: {}\n", rule);
    }
    const TargetRecord& target = record.targets.front();
    fmt::print("{} of {} rules in {} findings, {} of them mixed; median {} steps and {} lines\n", reported.size(),
               waived.size(), record.findings.size(), mixed, median(steps), median(lines));
    fmt::print("{} cases, {} reductions, {:.0f}% of the time on failures, {:.0f} ms of that for each reduction\n",
               target.tally.cases, target.reductions, 100 * record.triage_seconds / record.job_seconds,
               1000 * record.triage_seconds / static_cast<double>(target.reductions));
}

int buckets(const BucketsOptions& options) {
    CampaignSettings settings = options.campaign;
    if (path_exists(settings.out)) throw UserError(settings.out + " exists: the figures must come from a new folder");
    settings.seconds = options.seconds;
    settings.steer = !options.no_steering;
    settings.target_settings = options.target.settings();
    std::vector<std::string>& waived = settings.target_settings.waived;
    if (waived.empty()) waived = some_waivable_rules(*settings.seed, options.rules);
    print_against_causes(run_campaign(settings), waived);
    return cli::exit_ok;
}

cli::Flags flags_of(BucketsOptions& options) {
    return {
        {"--out", &options.campaign.out, "A new folder for the campaign", {.value_name = "DIR", .required = true}},
        {"--seconds", &options.seconds, "How long the campaign runs"},
        {"--runs", &options.campaign.runs, "End after this many cases"},
        {"--seed", &options.campaign.seed, "Picks the cases, and the rules unless --waive names them"},
        {"--rules", &options.rules, "How many rules to pick"},
        options.target.waive_flag(),
        {"--no-steering", &options.no_steering, "Do not steer away from known defects"},
    };
}

const cli::Command command = cli::make_command<BucketsOptions>(
    "buckets", "Findings against their true causes, with several rules waived at once", buckets, flags_of);
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
