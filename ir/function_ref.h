#pragma once

#include <absl/functional/function_ref.h>

namespace loopsmith {

template <typename Signature>
using FunctionRef = absl::FunctionRef<Signature>;

}  // namespace loopsmith
