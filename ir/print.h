#pragma once

#include <string>

#include "ir/case.h"
#include "ir/statement.h"

namespace loopsmith {

// parse_case(to_string(subject)) == subject.
std::string to_string(const Case& subject);
std::string to_string(const Stage& stage);
std::string to_string(const Step& step);
std::string to_string(const Expr& expr);
std::string to_string(const Literals& values, Scalar type);
// How the step is written, such as "split(v, outer, inner, factor, tail=guard)".
std::string signature(const StepSpec& spec);

// For people only.
std::string to_string(const Body& body);

}  // namespace loopsmith
