#include "ir/case.h"

#include "ir/error.h"
#include "ir/names.h"

namespace loopsmith {

std::string_view Case::option(std::string_view name) const {
    if (const Option* picked = find_named(options, name)) return picked->value;
    const OptionSpec* spec = find_option(name);
    if (spec == nullptr) throw InternalError("there is no option " + std::string(name));
    return spec->choices.front();
}

}  // namespace loopsmith
