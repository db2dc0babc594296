#include "fuzz/campaign/corpus.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/known.h"
#include "fuzz/campaign/traits.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

constexpr std::size_t most_cases = 20'000;
constexpr std::int64_t largest_file = 16 << 10;
constexpr std::string_view own_prefix = "loopsmith-";

// A case that a person wrote must count, or be an error.
bool is_written(const std::string& name) { return name.ends_with(".case") && !name.starts_with(own_prefix); }

std::optional<Case> valid_case_in(const std::string& path) {
    try {
        return load_valid_case(path);
    } catch (const UserError&) {
        // libFuzzer keeps inputs that are no cases, and another shard may have just pruned the file.
        return std::nullopt;
    }
}

}  // namespace

std::vector<std::uint64_t> coverage_of(const Case& subject) {
    const std::hash<std::string> hash;
    const auto pair = [](std::uint64_t first, std::uint64_t second) { return Random(first).next() ^ second; };
    const Tags features = features_of(subject);
    std::vector<std::uint64_t> kinds;
    std::vector<std::uint64_t> marks;
    for (const Step& step : subject.steps) {
        const std::uint64_t kind = hash(step_kind(step));
        marks.push_back(kind);
        for (const std::string& feature : features) marks.push_back(pair(kind, hash(feature)));
        for (std::size_t earlier = 0; earlier < kinds.size(); ++earlier) {
            if (subject.steps[earlier].stage == step.stage) marks.push_back(pair(kinds[earlier], kind));
        }
        kinds.push_back(kind);
    }
    return marks;
}

Corpus::Corpus(std::string folder) : folder_(std::move(folder)) {
    make_folder(folder_);
    std::vector<std::pair<std::int64_t, std::string>> files;
    for (std::string& name : names_in(folder_)) {
        const std::int64_t bytes = file_bytes(folder_ + "/" + name);
        if (is_written(name) || (bytes > 0 && bytes <= largest_file)) files.emplace_back(bytes, std::move(name));
    }
    std::ranges::sort(files);
    for (const auto& [bytes, name] : files) {
        const std::string path = folder_ + "/" + name;
        const std::optional<Case> subject = is_written(name) ? load_valid_case(path) : valid_case_in(path);
        if (!subject || (texts_.size() >= most_cases && !is_written(name))) continue;
        if (adds_coverage(coverage_of(*subject)) || !name.starts_with(own_prefix)) {
            texts_.push_back(to_string(Case{subject->program, subject->options, subject->steps}));
        } else {
            remove_path(path);
        }
    }
    initial_count_ = texts_.size();
}

bool Corpus::adds_coverage(const std::vector<std::uint64_t>& marks) {
    const std::size_t before = covered_.size();
    covered_.insert(marks.begin(), marks.end());
    return covered_.size() > before;
}

std::optional<Case> Corpus::initial(std::uint64_t index) {
    if (index >= initial_count_) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    return parse_case(texts_[index]);
}

std::optional<Case> Corpus::pick(Random& random) {
    std::unique_lock lock(mutex_);
    if (texts_.empty()) return std::nullopt;
    const std::string text = random.pick(texts_);
    lock.unlock();
    return parse_case(text);
}

void Corpus::offer(const Case& subject, const Outcome& outcome) {
    if (outcome.verdict > Verdict::Refused || outcome.steps_applied == 0) return;
    const Case applied{subject.program, subject.options, accepted_steps(subject, outcome)};
    const std::vector<std::uint64_t> marks = coverage_of(applied);
    const std::scoped_lock lock(mutex_);
    if (texts_.size() >= most_cases || !adds_coverage(marks)) return;
    const std::string& text = texts_.emplace_back(to_string(applied));
    write_atomically(fmt::format("{}/{}{}.case", folder_, own_prefix, digest(text)), text);
}

}  // namespace loopsmith
