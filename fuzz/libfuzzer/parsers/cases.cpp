#include <cstdint>
#include <cstdlib>

#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"

// Any text is a case or a UserError, and a case survives printing.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace loopsmith;
    Case subject;
    try {
        subject = parse_case({reinterpret_cast<const char*>(data), size});
    } catch (const UserError&) {
        return 0;
    }
    if (parse_case(to_string(subject)) != subject) std::abort();
    return 0;
}
