#include "oracles/tvm/errors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <string>

namespace loopsmith::tvm {
namespace {

struct Phrase {
    std::string_view words;
    std::string_view meaning;
};

constexpr std::string_view llvm_rejects = "LLVM module verification failed";

// With their rules. The type of the error does not tell: TVM throws InternalError and ValueError for both sorts.
constexpr Phrase deliberate_checks[] = {
    {"Nested parallel loop is not supported", "tvm.nested-parallel"},
    {"Failed to vectorize loop with extent", "tvm.unknown-extent"},
    {"Cannot unroll non-constant loop", "tvm.unknown-extent"},
    {"loop doesn't have a constant integer extent", "tvm.unknown-extent"},
    {"Can only handle constant size stack allocation", "tvm.unknown-extent"},
    {"Cross-thread reduction requires", "tvm.reduction-over-threads"},
    {"which will cause a negative uint", "tvm.negative-unsigned"},
    {"The body of the software pipeline should be", "tvm.bad-pipeline"},
    {", but pipeline annotation is", "tvm.bad-pipeline"},
    {"cannot depends on statement", "tvm.bad-pipeline"},
    {"software pipeline cannot be reordered", "tvm.bad-pipeline"},
    {"Region pattern match failed", "tvm.bad-argument"},
    {"Target blocks must", "tvm.bad-argument"},
    {"No reduction iter vars allowed for the outer loops", "tvm.bad-argument"},
    {"The number of data parallel iter vars must be the same", "tvm.bad-argument"},
    {"cse_thresh should not be negative", "tvm.bad-argument"},
    {"Could not parse mapping as sum of iterators", "tvm.bad-argument"},
    {"Bijective inverse should not contain padding", "tvm.bad-argument"},
};

// What TVM's verifiers find, with what the step did.
constexpr Phrase verifier_faults[] = {
    {"Invalid use of undefined variable", "uses a variable that is not defined"},
    {"multiple definitions of", "defines a variable twice"},
    {"multiple nested definitions of", "defines a variable twice"},
    {"ill-formed", "leaves IR that is not well formed"},
    {"- Wrong affine_binding", "leaves a wrong affine_binding flag"},
    {"- Wrong region_cover", "leaves a wrong region_cover flag"},
    {"- Wrong stage_pipeline", "leaves a wrong stage_pipeline flag"},
    {"Schedule verification failed", "leaves a wrong schedule state"},
};

// Checks that many defects end in, wherever it is that they first meet them.
constexpr Phrase late_symptoms[] = {
    {"has been used before definition", "a variable is not defined"},
    {"are used, but are not passed in", "a variable is not defined"},
    {"cannot find variable", "a variable is not defined"},
    {"is used before its definition", "a buffer is not defined"},
    {"mismatched types", "operands differ in type"},
    {"loop_var.ty() == extent.ty()", "operands differ in type"},
    {"is narrower than that of `min` or `extent`", "operands differ in type"},
    {"must match its associated Var's dtype", "operands differ in type"},
    {"small.has_value()", "a constant overflows its type"},
    {"cannot make uint from negative value", "a constant overflows its type"},
    {"unordered_map::at", "a look-up fails"},
    {"Divide by zero", "an index is divided by zero"},
};

template <std::size_t Count>
const Phrase* phrase_in(std::string_view message, const Phrase (&phrases)[Count]) {
    for (const Phrase& phrase : phrases) {
        if (message.contains(phrase.words)) return &phrase;
    }
    return nullptr;
}

std::string_view line_with(std::string_view message, std::string_view words) {
    const std::string_view rest = message.substr(message.rfind('\n', message.find(words)) + 1);
    return rest.substr(0, rest.find('\n'));
}

// A check that compares two pointers prints them, and they differ from run to run.
std::string_view without_addresses(std::string_view line) { return line.substr(0, line.find(" (0x")); }

std::string_view file_and_line(const Error& error) {
    return std::string_view(error.place).substr(error.place.rfind('/') + 1);
}

// Such as "BlockReplacer::VisitStmt_". Unlike a line, it stays the same across releases and neighbouring checks.
std::string_view function_name(const Error& error) {
    std::string_view name = std::string_view(error.function).substr(0, error.function.find('('));
    // A template's arguments may hold that bracket.
    if (std::ranges::count(name, '<') > std::ranges::count(name, '>')) name = name.substr(0, name.rfind('<'));
    name.remove_prefix(name.find_last_of(" \n") + 1);
    while (name.contains("::") && std::isupper(name.front()) == 0) name.remove_prefix(name.find("::") + 2);
    return name;
}

// One name for the methods that share their code.
std::string_view shared_name(std::string_view activity) {
    if (activity == "write_at") return "read_at";
    if (activity == "fuse") return "split";
    return activity == "reindex_cache_write" ? "reindex_cache_read" : activity;
}

// LLVM's verifier prints the operands of an instruction that it rejects, and then that instruction.
std::string_view rejected_intrinsic(std::string_view message) {
    const std::string_view call = message.substr(std::min(message.rfind("@llvm."), message.size()));
    const std::size_t first_type = call.find_first_of("0123456789(");
    return call.substr(0, call.rfind('.', first_type));
}

std::string crash_signature(const Error& error, std::string_view activity) {
    const std::string_view message = error.what();
    if (message.starts_with(failed_copy)) {
        return fmt::format("a check fails in Schedule::Copy after {}", shared_name(activity));
    }
    if (message.starts_with(llvm_rejects)) {
        const std::string_view intrinsic = rejected_intrinsic(message);
        return fmt::format("a check fails in LLVM's verifier{}{}", intrinsic.empty() ? "" : " on ", intrinsic);
    }
    if (const Phrase* symptom = phrase_in(message, late_symptoms)) {
        return fmt::format("{} (many causes)", symptom->meaning);
    }
    const std::string_view place = file_and_line(error);
    const std::string_view file = error.place.empty() ? "an unknown place" : place.substr(0, place.find(':'));
    // A map has one class while it is small, and another later.
    const std::string_view function = file == "map_base.h" ? "Map::at" : function_name(error);
    // A check in a container or in a node's constructor fails for many causes, which its caller tells apart.
    const bool is_common = error.place.empty() || file.ends_with(".h") || file.ends_with("expr.cc") ||
                           file.ends_with("stmt.cc") || file.ends_with("op.cc");
    return fmt::format("a check fails in {} of {}{}{}", function, file, is_common ? " under " : "",
                       is_common ? shared_name(activity) : "");
}

std::string crash_message(const Error& error, std::string_view activity) {
    const std::string_view message = error.what();
    if (message.starts_with(failed_copy)) return fmt::format("after {}, {}", activity, message);
    return fmt::format("{} fails at {}: {}", activity, error.place.empty() ? "an unknown place" : file_and_line(error),
                       message.starts_with(llvm_rejects) ? message : without_addresses(line_with(message, "")));
}

}  // namespace

std::optional<Refusal> refusal_in(const Error& error) {
    std::string_view message = error.what();
    if (error.kind == "ScheduleError") {
        constexpr std::string_view prefix = "ScheduleError: ";
        if (message.starts_with(prefix)) message.remove_prefix(prefix.size());
        return Refusal{.rule = "tvm.schedule-error", .message = std::string(message)};
    }
    const Phrase* check = phrase_in(message, deliberate_checks);
    if (check == nullptr) return std::nullopt;
    return Refusal{.rule = std::string(check->meaning), .message = std::string(line_with(message, check->words))};
}

void report(const Error& error, std::string_view activity, Reply& reply) {
    const std::string_view message = error.what();
    if (const auto refusal = refusal_in(error)) {
        reply.status = Verdict::Refused;
        reply.message = refusal->message;
        reply.refusals.push_back(*refusal);
    } else if (const Phrase* fault = phrase_in(message, verifier_faults)) {
        reply.status = Verdict::InvalidIr;
        reply.signature = fmt::format("{} {}", shared_name(activity), fault->meaning);
        reply.message = fmt::format("{} {}: {}", activity, fault->meaning, line_with(message, fault->words));
    } else {
        reply.status = Verdict::Crash;
        reply.message = crash_message(error, activity);
        reply.signature = crash_signature(error, activity);
    }
}

}  // namespace loopsmith::tvm
