#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "fuzz/campaign/known.h"
#include "fuzz/random.h"
#include "ir/error.h"
#include "oracles/import/reader.h"
#include "oracles/registry.h"

// Reports through the readers of the compilers that are installed. A reader is another process, which gives no
// coverage and takes a tenth of a second. So the mutator changes whole words, brackets and lines, which mostly still
// parse.
namespace loopsmith {
namespace {

constexpr int keep_out_of_corpus = -1;

bool is_in_word(char letter) { return absl::ascii_isalnum(letter) || letter == '_'; }

// The word, the bracketed text or the line at a random place.
std::string_view piece_of(std::string_view text, bool whole_line, Random& random) {
    std::size_t start = random.below(text.size());
    if (whole_line) {
        start = start == 0 ? 0 : text.rfind('\n', start - 1) + 1;
        return text.substr(start, text.find('\n', start) - start);
    }
    while (start + 1 < text.size() && !is_in_word(text[start]) && text[start] != '[' && text[start] != '(') ++start;
    std::size_t end = start;
    for (int depth = 0; end < text.size() && (end == start || depth > 0); ++end) {
        depth += static_cast<int>(text[end] == '[' || text[end] == '(') -
                 static_cast<int>(text[end] == ']' || text[end] == ')');
    }
    if (is_in_word(text[start])) {
        while (start > 0 && is_in_word(text[start - 1])) --start;
        while (end < text.size() && is_in_word(text[end])) ++end;
    }
    return text.substr(start, end - start);
}

// Replaces one piece of the text with one of the donor's, or with a value that suits few places.
std::size_t splice(std::string_view text, std::string_view donor, unsigned seed, std::uint8_t* out,
                   std::size_t capacity) {
    static constexpr auto misfits = std::to_array<std::string_view>(
        {"", "0", "-1", "1.5", "99999999999999999999", "None", "true", "[]", "()", "[[1]]", "\"x\"", "{}", "?"});
    if (text.empty() || donor.empty()) return 0;
    Random random(seed);
    const bool whole_line = random.percent(20);
    const std::string_view old = piece_of(text, whole_line, random);
    const std::string_view fresh = random.percent(40) ? random.pick(misfits) : piece_of(donor, whole_line, random);
    std::string changed(text);
    changed.replace(static_cast<std::size_t>(old.data() - text.data()), old.size(), fresh);
    return changed.copy(reinterpret_cast<char*>(out), capacity);
}

std::string_view text_of(const std::uint8_t* data, std::size_t size) {
    return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

// A report gives a valid case, or an error with one of its lines and a cause. The reader never dies of it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text = text_of(data, size);
    Report report;
    Launch reader;
    try {
        report.blocks = code_in(text);
        reader = adapter_launch(language_of(report.blocks));
    } catch (const UserError&) {
        return keep_out_of_corpus;
    }
    try {
        ask_reader(reader, report, require_valid);
    } catch (const UserError& error) {
        const auto lines = 1 + std::ranges::count(text, '\n') + std::ranges::count(text, '\r');
        const bool is_readers_fault = std::string_view(error.what()).starts_with("the reader ");
        if (!is_readers_fault && error.line() >= 1 && error.line() <= lines) return 0;
        fmt::print(stderr, "line {}: {}\n", error.line(), error.what());
        std::abort();
    }
    return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
    return splice(text_of(data, size), text_of(data, size), seed, data, capacity);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second, std::size_t second_size,
                                                 std::uint8_t* data, std::size_t capacity, unsigned seed) {
    return splice(text_of(first, first_size), text_of(second, second_size), seed, data, capacity);
}

}  // namespace loopsmith
