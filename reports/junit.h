#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace loopsmith {

struct JunitCase {
    enum class Status : std::uint8_t { Passed, Failed, Skipped, Error };

    std::string suite;  // such as the target
    std::string name;
    Status status = Status::Passed;
    std::string message;  // one line
    std::string text;
    double seconds = 0;
};

// The XML document, with one suite per distinct `suite`. Any bytes may stand in the strings.
std::string junit_xml(std::span<const JunitCase> cases);

}  // namespace loopsmith
