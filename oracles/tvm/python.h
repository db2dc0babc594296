#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace loopsmith::tvm {

// Hands out variable names for one scope of an exported script.
class PythonNames {
public:
    // `wanted`, or that with a number, so that it is no keyword, none of the script's own names, and not taken.
    std::string claim(std::string_view wanted);

private:
    std::set<std::string, std::less<>> taken_;
};

}  // namespace loopsmith::tvm
