#include "oracles/halide/library/passes.h"

#include <iostream>
#include <string_view>
#include <utility>

namespace {

// The level at which Halide prints the statement after each pass.
constexpr int statement_verbosity = 2;

loopsmith::halide::PassWatcher* watcher = nullptr;
// Where Halide last asked whether to say more, which it does just before it raises an error.
thread_local const char* last_file = nullptr;
thread_local int last_line = 0;

}  // namespace

#if HALIDE_VERSION_MAJOR >= 21
bool Halide::Internal::debug_is_active_impl(int verbosity, const char* file, const char* /*function*/, int line) {
    last_file = file;
    last_line = line;
    return watcher != nullptr && verbosity == statement_verbosity && std::string_view(file).ends_with("/Lower.cpp");
}
#else
int Halide::Internal::debug::debug_level() { return watcher != nullptr ? statement_verbosity : 0; }
#endif

std::ostream& Halide::Internal::operator<<(std::ostream& stream, const Stmt& statement) {
    if (watcher != nullptr && &stream == &std::cerr) {
        watcher->see(statement);
    } else if (statement.defined()) {
        IRPrinter(stream).print(statement);
    }
    return stream;
}

namespace loopsmith::halide {

PassWatcher::PassWatcher(Observer observer) : observer_(std::move(observer)), usual_(std::cerr.rdbuf(&log_)) {
    watcher = this;
}

PassWatcher::~PassWatcher() {
    watcher = nullptr;
    std::cerr.rdbuf(usual_);
}

void PassWatcher::see(const Halide::Internal::Stmt& statement) {
    constexpr std::string_view heading = "Lowering after ";
    std::string line = std::move(log_).str();
    line.erase(line.find_last_not_of(":\n") + 1);
    line.erase(0, line.rfind('\n') + 1);
    if (line.starts_with(heading)) observer_(line.substr(heading.size()), statement);
}

std::string place_of_last_error() {
    if (last_file == nullptr) return {};
    const std::string file = last_file;
    return file.substr(file.rfind('/') + 1) + ":" + std::to_string(last_line);
}

}  // namespace loopsmith::halide
