#pragma once

#include <string_view>

namespace loopsmith {

// The step that this one is another form of, such as "store_at" for "halide.store_at_outermost", or else the same name.
std::string_view plain_halide_step(std::string_view name);

}  // namespace loopsmith
