#pragma once

#include <string>
#include <vector>

#include "ir/function_ref.h"
#include "ir/program.h"
#include "oracles/import/report.h"
#include "oracles/worker/process.h"

// A reader turns one compiler's code into a case. It is that compiler's worker, started with `--import` as its last
// argument, so that the compiler's parser can crash in a process of its own. One JSON document goes each way:
//
//     {"blocks": [{"line": 4, "text": "..."}], "line": 0}
//     {"case": "...", "changes": [{"line": 7, "message": "..."}]}   or   {"error": "...", "line": 7}
namespace loopsmith {

inline constexpr const char* import_flag = "--import";

struct Report {
    std::vector<CodeBlock> blocks;
    int line = 0;  // of several schedules, the one that the user picked by its line
};

// A way in which the case differs from the report.
struct Change {
    int line = 0;
    std::string message;
};

struct Imported {
    std::string text;  // in the case language; a line may end in "# line N", for where in the report it came from
    std::vector<Change> changes;
};

// Runs the reader, and returns a case that parses and passes `check`, with its changes in the order of their lines.
// Throws UserError with the report's line.
Imported ask_reader(Launch worker, const Report& report, FunctionRef<void(const Program&)> check);

// The reader's side. Returns main's exit status. `read` throws UserError with the report's line.
int serve_import(FunctionRef<Imported(const Report&)> read);

}  // namespace loopsmith
