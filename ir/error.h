#pragma once

#include <stdexcept>
#include <string>

namespace loopsmith {

// The user's file, flags or set-up are at fault. Ends the command with exit status 2.
class UserError : public std::runtime_error {
public:
    explicit UserError(const std::string& cause, int line = 0) : std::runtime_error(cause), line_(line) {}

    // The line in the case file, or 0.
    [[nodiscard]] int line() const { return line_; }

    // The same error, with "file:line: " before its cause.
    [[nodiscard]] UserError in_file(const std::string& file) const {
        return UserError(file + (line_ > 0 ? ":" + std::to_string(line_) : "") + ": " + what());
    }

private:
    int line_;
};

// Loopsmith itself is at fault.
class InternalError : public std::logic_error {
public:
    using std::logic_error::logic_error;
};

// Work went past a stated budget. The verdict is `inconclusive`.
class LimitReached : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace loopsmith
