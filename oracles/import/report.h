#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// A bug report: a script, or Markdown or mail with code in it.
namespace loopsmith {

inline constexpr std::size_t largest_report_bytes = std::size_t{16} << 20;

struct CodeBlock {
    int line = 1;  // of its first line, in the report
    std::string text;
    bool operator==(const CodeBlock&) const = default;
};

// The fenced blocks, or the whole text if there is no fence. Lines end in a plain newline, and have lost the quoting
// of a reply. A block may hold logs or prose. Throws UserError for a binary or oversized file.
std::vector<CodeBlock> code_in(std::string_view report);

// "tvm" or "mlir". Throws UserError if the code is neither's.
std::string language_of(const std::vector<CodeBlock>& code);

}  // namespace loopsmith
