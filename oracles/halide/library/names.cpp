#include "oracles/halide/library/names.h"

#include <dlfcn.h>

#include <cstdint>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

namespace {

std::uint64_t era = 0;

struct Answers {
    std::vector<std::string> names;
    std::size_t given = 0;
    std::uint64_t given_in = 0;  // an era
};

// The library's definition of a function that the worker defines too.
template <typename Function>
Function* hidden_by(Function* ours) {
    Dl_info symbol{};
    dladdr(reinterpret_cast<void*>(ours), &symbol);
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol.dli_sname));
}

// Each name is one that Halide made, and is given once in an era, so they are as unique as its own.
template <typename Prefix>
std::string next_name(std::string (*ours)(Prefix), std::type_identity_t<Prefix> prefix) {
    static auto* const halides = hidden_by(ours);
    static std::unordered_map<std::decay_t<Prefix>, Answers> by_prefix;
    Answers& answers = by_prefix[prefix];
    if (answers.given_in != era) answers.given = 0;
    answers.given_in = era;
    if (answers.given == answers.names.size()) answers.names.push_back(halides(prefix));
    return answers.names[answers.given++];
}

}  // namespace

namespace Halide::Internal {

std::string unique_name(char prefix) { return next_name<char>(unique_name, prefix); }
std::string unique_name(const std::string& prefix) { return next_name<const std::string&>(unique_name, prefix); }

}  // namespace Halide::Internal

void loopsmith::halide::restart_names() { ++era; }
