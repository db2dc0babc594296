#pragma once

#include <Halide.h>

#include <functional>
#include <sstream>
#include <string>

// Halide has no hook between its lowering passes, but its debug output shows each. The dynamic linker prefers the
// worker's definitions of that output's functions to the library's, so they serve as one.
namespace loopsmith::halide {

// While one exists, it sees the statement after each pass that changes it.
class PassWatcher {
public:
    using Observer = std::function<void(const std::string& pass, const Halide::Internal::Stmt&)>;

    explicit PassWatcher(Observer observer);
    PassWatcher(const PassWatcher&) = delete;
    PassWatcher& operator=(const PassWatcher&) = delete;
    ~PassWatcher();

    // Halide is about to add this statement to its debug output.
    void see(const Halide::Internal::Stmt& statement);

private:
    Observer observer_;
    std::stringbuf log_;
    std::streambuf* usual_;
};

// "File.cpp:123" for the error that Halide raised last, if its message leaves that out.
std::string place_of_last_error();

}  // namespace loopsmith::halide
