#pragma once

#include <any>
#include <map>
#include <string>

#include "oracles/halide/script.h"

namespace loopsmith::halide {

// Runs a script against the real API. Halide's exceptions pass through.
class Interpreter {
public:
    void run(const Line& line);

    template <typename T>
    T& variable(std::string_view name) {
        return std::any_cast<T&>(variables_.at(std::string(name)));
    }

private:
    std::any evaluate(const Term& term);

    std::map<std::string, std::any> variables_;
};

}  // namespace loopsmith::halide
