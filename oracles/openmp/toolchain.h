#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "oracles/worker/process.h"

namespace loopsmith {

inline constexpr std::string_view c_compiler = "clang-19";

enum class Optimization : std::uint8_t { None, Full };

// "-O0" or "-O2".
std::string_view to_string(Optimization level);

// Throws UserError if the compiler is missing.
std::string c_compiler_version();

// Compiles and links through pipes, so that no file is ever left behind. On success, the output is a shared library.
ProcessResult build_library(std::string_view source, Optimization level);

// The library, loaded with the OpenMP run-time library. Only for a fork that ends without unloading them.
class LoadedLibrary {
public:
    // Throws UserError if the OpenMP library is missing.
    explicit LoadedLibrary(std::string_view bytes);

    template <typename Symbol>
    [[nodiscard]] Symbol* find(const std::string& name) const {
        return reinterpret_cast<Symbol*>(address_of(name));
    }
    void use_threads(int count) const { set_threads_(count); }

private:
    [[nodiscard]] void* address_of(const std::string& name) const;

    void* handle_;
    void (*set_threads_)(int);
};

}  // namespace loopsmith
