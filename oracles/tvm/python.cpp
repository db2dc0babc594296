#include "oracles/tvm/python.h"

#include <fmt/format.h>

#include <algorithm>

namespace loopsmith::tvm {
namespace {

constexpr std::string_view reserved[] = {
    "False",  "None",     "True",  "and",  "as",    "assert", "async",  "await",    "break", "class",
    "def",    "continue", "del",   "elif", "else",  "except", "for",    "finally",  "from",  "global",
    "if",     "import",   "in",    "is",   "not",   "lambda", "or",     "nonlocal", "pass",  "raise",
    "return", "try",      "while", "with", "yield", "T",      "I",      "R",        "_",     "range",
    "tvm",    "np",       "sch",   "main", "root",  "check",  "kernel", "__debug__"};

}  // namespace

std::string PythonNames::claim(std::string_view wanted) {
    std::string name(wanted);
    for (int number = 1; std::ranges::count(reserved, name) > 0 || !taken_.insert(name).second; ++number) {
        name = fmt::format("{}_{}", wanted, number);
    }
    return name;
}

}  // namespace loopsmith::tvm
