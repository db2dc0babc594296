#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "ir/error.h"
#include "oracles/import/report.h"

// Any bytes give blocks of code in the order of their lines, or a UserError. A Windows editor changes nothing.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace loopsmith;
    const std::string text(reinterpret_cast<const char*>(data), size);
    try {
        const std::vector<CodeBlock> blocks = code_in(text);
        if (blocks.empty() || !std::ranges::is_sorted(blocks, {}, &CodeBlock::line)) std::abort();
        if (!text.contains('\r') && code_in("\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})) != blocks) {
            std::abort();
        }
        language_of(blocks);
    } catch (const UserError&) {
    }
    return 0;
}
