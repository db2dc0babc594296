#include "oracles/worker/signature.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

namespace loopsmith {
namespace {

using Names = std::set<std::string_view>;

std::vector<std::string_view> pieces_of(std::string_view text, FunctionRef<bool(char)> belongs) {
    std::vector<std::string_view> pieces;
    for (auto start = text.begin(); (start = std::find_if(start, text.end(), belongs)) != text.end();) {
        const auto end = std::find_if_not(start, text.end(), belongs);
        pieces.emplace_back(start, end);
        start = end;
    }
    return pieces;
}

Names names_in(const Case& subject) {
    Names names;
    for (const Size& size : subject.program.sizes) names.insert(size.name);
    for (const Tensor& tensor : subject.program.tensors) names.insert(tensor.name);
    for (const Stage& stage : subject.program.stages) {
        names.insert(stage.name);
        for (const Iterator& iterator : stage.spatial) names.insert(iterator.name);
        for (const Iterator& iterator : stage.reduce) names.insert(iterator.name);
    }
    for (const Step& step : subject.steps) {
        for (std::size_t index = 0; index < step.args.size(); ++index) {
            const ParamKind kind = step.spec->params[index].kind;
            const auto* name = std::get_if<std::string>(&step.args[index]);
            if (name != nullptr && (kind == ParamKind::NewLoop || kind == ParamKind::NewStage)) names.insert(*name);
        }
    }
    return names;
}

// "File.cpp:123", if the token has such a place.
std::string_view place_in(std::string_view token) {
    for (const std::string_view suffix : {".cpp:", ".cc:", ".h:", ".hpp:", ".c:", ".inc:", ".py:", ".rs:"}) {
        const std::size_t found = token.find(suffix);
        if (found == std::string_view::npos) continue;
        const std::size_t digits = found + suffix.size();
        const std::size_t end = std::min(token.find_first_not_of("0123456789", digits), token.size());
        const std::size_t start = token.find_last_of("/([\"'`", found) + 1;
        if (end > digits) return token.substr(start, end - start);
    }
    return {};
}

// Compilers derive their names from ours, as in T.s0.i or T_global.
bool varies(std::string_view token, const Names& names) {
    if (token.find_first_of("0123456789/%$\"") != std::string_view::npos) return true;
    const auto is_ours = [&](std::string_view word) {
        for (std::size_t end = word.find('_'); end != std::string_view::npos; end = word.find('_', end + 1)) {
            if (names.contains(word.substr(0, end)) || names.contains(word.substr(end + 1))) return true;
        }
        return names.contains(word);
    };
    return std::ranges::any_of(pieces_of(token, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }), is_ours);
}

}  // namespace

std::string signature_of(std::string_view message, const Case& subject) {
    constexpr std::size_t read_bytes = 4096;
    constexpr std::size_t enough_words = 4;
    constexpr std::size_t most_words = 12;
    const Names names = names_in(subject);
    std::string_view place;
    std::vector<std::string_view> words;
    bool complete = false;
    bool quoted = false;
    for (const std::string_view token : pieces_of(message.substr(0, read_bytes), absl::ascii_isgraph)) {
        const std::string_view here = place_in(token);
        if (place.empty()) place = here;
        const bool was_quoted = quoted;
        quoted ^= std::ranges::count(token, '"') % 2 == 1;
        if (complete || !here.empty()) continue;
        if (was_quoted || varies(token, names)) {
            // What follows is mostly printed IR, which changes as the case shrinks.
            complete = words.size() >= enough_words;
            continue;
        }
        // A word as short as an iterator's name would come and go with the iterator.
        for (const std::string_view word :
             pieces_of(token, [](char c) { return absl::ascii_isalpha(c) || c == '_'; })) {
            if (word.size() > 2 && words.size() < most_words) words.push_back(word);
        }
    }
    if (!place.empty()) words.insert(words.begin(), place);
    return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace loopsmith
