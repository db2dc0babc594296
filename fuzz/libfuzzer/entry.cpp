#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "fuzz/generator.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/engine/engine_target.h"

// libFuzzer's inputs are case files. Our mutator stands in for its own, so each one is a valid case.
namespace loopsmith {
namespace {

constexpr int fresh_percent = 10;

std::unique_ptr<Target> engine;

std::optional<Case> parsed(const std::uint8_t* data, std::size_t size) {
    try {
        return parse_case({reinterpret_cast<const char*>(data), size});
    } catch (const UserError&) {
        return std::nullopt;
    }
}

// 0 if the text does not fit.
std::size_t write(const Case& subject, std::uint8_t* data, std::size_t capacity) {
    const std::string text = to_string(subject);
    if (text.size() > capacity) return 0;
    std::ranges::copy(text, data);
    return text.size();
}

}  // namespace

// ASan keeps every distinct stack that allocates. Recursion over expressions makes those endless, and libFuzzer would
// soon report that it ran out of memory.
extern "C" const char* __asan_default_options() { return "malloc_context_size=2:quarantine_size_mb=32"; }

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    const char* waived = std::getenv("LOOPSMITH_WAIVE");
    try {
        engine = open_engine({.waived = absl::StrSplit(waived != nullptr ? waived : "", ',', absl::SkipEmpty())});
    } catch (const UserError& error) {
        fmt::print(stderr, "LOOPSMITH_WAIVE: {}\n", error.what());
        std::exit(2);
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    constexpr int keep_out_of_corpus = -1;
    const std::optional<Case> subject = parsed(data, size);
    if (!subject) return keep_out_of_corpus;
    try {
        const Outcome outcome = engine->check_one(*subject);
        if (!is_finding(outcome.verdict)) return outcome.verdict == Verdict::Inconclusive ? keep_out_of_corpus : 0;
        fmt::print(stderr, "{}: {}\n\n{}\n", to_string(outcome.verdict), outcome.detail, to_string(*subject));
        std::abort();
    } catch (const UserError&) {
        return keep_out_of_corpus;
    }
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
    Random random(seed);
    const std::optional<Case> parent = random.percent(fresh_percent) ? std::nullopt : parsed(data, size);
    return write(
        parent ? mutate_case(*parent, random, engine_capabilities()) : generate_case(random, engine_capabilities()),
        data, capacity);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second, std::size_t second_size,
                                                 std::uint8_t* data, std::size_t capacity, unsigned seed) {
    Random random(seed);
    const std::optional<Case> parent = parsed(first, first_size);
    const std::optional<Case> donor = parsed(second, second_size);
    return parent && donor ? write(cross_cases(*parent, *donor, random, engine_capabilities()), data, capacity) : 0;
}

}  // namespace loopsmith
