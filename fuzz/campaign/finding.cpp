#include "fuzz/campaign/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <tuple>

#include "fuzz/campaign/defect_key.h"
#include "fuzz/campaign/files.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

constexpr std::size_t most_variants = 30;
constexpr std::size_t most_aliases = 2000;
constexpr std::size_t most_patterns = 200;
constexpr std::size_t most_mismatch_cells = 4096;

// `expect` lines bind on the versions that start so: "21" of 21.0.0, and "0.27" of 0.27.0.post1.
std::string release_of(const Build& build) {
    if (build.family == "engine" || build.family == "openmp") return {};
    const std::string number = build.version.substr(0, build.version.find_first_not_of("0123456789."));
    return number.substr(0, number.find('.', number.starts_with("0.") ? 2 : 0));
}

std::string shortened(const std::string& signature) {
    constexpr std::size_t longest = 70;
    return signature.size() <= longest ? signature
                                       : signature.substr(0, signature.rfind(' ', longest)).substr(0, longest) + " ...";
}

// The lesser is the better one to show.
auto rank(const Finding& finding, const std::string& key) {
    const Example& example = finding.example;
    return std::tuple(finding.fixed, finding.shared, finding.key != key, finding.flaky, !is_silent(finding.verdict()),
                      example.shows_natively == false, std::ranges::count(example.text, '\n'));
}

bool add_pattern(std::vector<Traits>& patterns, Traits added) {
    const auto covers = [](const Traits& wide, const Traits& narrow) {
        return wide.same_symptom(narrow) && wide.within(narrow);
    };
    if (std::ranges::any_of(patterns, [&](const Traits& pattern) { return covers(pattern, added); })) return false;
    std::erase_if(patterns, [&](const Traits& pattern) { return covers(added, pattern); });
    if (patterns.size() < most_patterns) patterns.push_back(std::move(added));
    return true;
}

}  // namespace

bool Build::same_as(const Build& other) const {
    return std::tie(family, version, library_bytes, waived) ==
           std::tie(other.family, other.version, other.library_bytes, other.waived);
}

std::string Build::summary() const {
    const std::string name = version.empty() ? family : family + " " + version;
    return waived.empty() ? name : fmt::format("{} with {} waived", name, fmt::join(waived, ", "));
}

std::string Build::slug() const {
    const auto plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::string_view("@._-").contains(static_cast<char>(letter));
    };
    if (std::ranges::all_of(target, plain)) return target;
    // A path or a command differs from machine to machine, and the ID must not.
    std::string name = family;
    std::ranges::replace_if(name, std::not_fn(plain), '_');
    return name + "@own";
}

Build build_of(const TargetInfo& info, const TargetSettings& settings) {
    constexpr std::array modes = {"auto", "lift", "native", "both"};
    return {info.name,
            info.family,
            info.version,
            info.library,
            file_bytes(info.library),
            to_tags(settings.waived),
            modes.at(static_cast<std::size_t>(settings.mode))};
}

std::string Finding::title() const {
    const Traits& traits = example.traits;
    std::string text(to_string(verdict()));
    if (!reduced) return fmt::format("{}, not reduced: {}", text, shortened(traits.signature));
    text += traits.steps.empty() ? " with no schedule" : fmt::format(" after {}", fmt::join(traits.steps, " + "));
    if (!is_silent(verdict())) return fmt::format("{}: {}", text, shortened(traits.signature));
    if (const Tags features = telling_part(traits).features; !features.empty()) {
        text += fmt::format(" ({})", fmt::join(features, ", "));
    }
    return example.blame && !example.blame->pass.empty() ? fmt::format("{}, in {}", text, example.blame->pass) : text;
}

bool Finding::has_current_key() const { return keyed_by == LOOPSMITH_VERSION; }

void Finding::identify(std::string new_key) {
    keyed_by = LOOPSMITH_VERSION;
    key = std::move(new_key);
    id = build.slug() + "-" + digest(key, 8);
}

bool Finding::absorb(Finding other) {
    if (other.count > 0 && (count == 0 || other.first_seen_seconds < first_seen_seconds)) {
        first_seen_seconds = other.first_seen_seconds;
    }
    count += other.count;
    bool changed = other.listed && !listed;
    listed = listed || other.listed;
    for (Traits& pattern : other.patterns) changed = add_pattern(patterns, std::move(pattern)) || changed;
    for (const std::string& alias : other.aliases) {
        if (alias == key || aliases.size() >= most_aliases || std::ranges::count(aliases, alias) > 0) continue;
        aliases.push_back(alias);
        changed = true;
    }

    if (rank(other, key) < rank(*this, key)) {
        std::swap(example, other.example);
        build = other.build;
        std::tie(fixed, shared, flaky) = std::tie(other.fixed, other.shared, other.flaky);
        changed = true;
    }
    if (!changed) return false;
    if (other.example.traits != example.traits) other.variants.push_back(other.example.text);
    for (std::string& variant : other.variants) {
        if (variants.size() < most_variants && variant != example.text && std::ranges::count(variants, variant) == 0) {
            variants.push_back(std::move(variant));
            changed = true;
        }
    }
    return changed;
}

std::string case_text(Case subject, const Build& build, Verdict verdict) {
    subject.expected_values.clear();
    subject.expected_verdicts = {{.target = build.family, .version = release_of(build), .verdict = verdict}};
    return to_string(subject);
}

Example example_of(const Case& subject, const Outcome& failure, const Build& build) {
    Example example{.text = case_text(subject, build, failure.verdict),
                    .traits = {failure.verdict, failure.signature, step_kinds(subject.steps), features_of(subject)},
                    .detail = failure.detail,
                    .shows_natively = failure.shows_natively};
    if (!failure.shows_natively && failure.native) example.shows_natively = true;
    if (failure.mismatch && failure.mismatch->expected.cells.size() <= most_mismatch_cells) {
        example.mismatch = failure.mismatch;
    }
    return example;
}

}  // namespace loopsmith
