#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/halide/expressions.h"
#include "oracles/halide/script.h"

// A program as Halide definitions. Halide's first index is innermost, so every list of dimensions is reversed.
namespace loopsmith::halide {

struct Loop {
    Term variable;
    bool reduction = false;  // an RVar
};

// What steps need to know of one stage: a Func's pure definition, one of its updates, or a specialization of either.
struct StageHandle {
    Term func;
    Term stage;
    int definition = 0;                     // 0 is the pure one
    std::vector<Term> dimensions;           // the Func's Vars, outermost first
    std::map<std::string, Term> iterators;  // the spatial ones
    std::map<std::string, Loop> loops;
};

struct OutputFunc {
    Term func;
    std::vector<std::string> tensors;
    std::vector<Term> dimensions;
};

struct Definitions {
    Script script;
    std::map<std::string, StageHandle> stages;
    std::map<std::string, Term> tensors;  // the Func or ImageParam that holds each
    std::vector<OutputFunc> outputs;
};

// Every Func is computed at root.
Definitions define(const Program& program, Style style);

// The lines that end a script: what Halide is told of the shapes, the pipeline, and the target.
Script close_pipeline(const Case& subject, const std::vector<OutputFunc>& outputs, const std::string& host);

}  // namespace loopsmith::halide
