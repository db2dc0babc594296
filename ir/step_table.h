#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace loopsmith {

class Outline;
struct Step;

// What an argument means. The parser, the generator, the reducer and the check for missing names all work from this.
enum class ParamKind : std::uint8_t {
    // Names and words.
    Loop,       // a loop of the step's stage
    NewLoop,    //
    Stage,      // another stage
    Level,      // another stage, or `root`
    OtherLoop,  // a loop of the stage that the previous argument names
    NewStage,   //
    Tensor,     //
    Iterator,   // an iterator of the step's stage, even if its loop is gone
    Size,       // a run-time size
    Word,       // one of `choices`
    // Numbers.
    Integer,
    Factor,  // an integer, or the name of a run-time size
    Value,   // a Number
    // Lists.
    Loops,     // [i, j]
    LoopArgs,  // i, j as the remaining arguments
    Integers,
    Values,  // Numbers
};

// What a list has one entry for.
enum class Per : std::uint8_t { Any, Iterator, Loop, ListedLoop, Operand, Dimension };

struct Param {
    std::string_view name;
    ParamKind kind;
    bool optional = false;  // printed as name=value, but for an OtherLoop
    Per per = Per::Any;
    std::vector<std::string_view> choices;  // the first is the default
};

struct StepSpec {
    std::string_view name;  // with its compiler's prefix, if only one has it
    std::vector<Param> params;
    std::string_view summary;
    // Makes and removes names, if the step does. Every name that the step mentions exists.
    void (*rename)(Outline&, const Step&) = nullptr;
};

// Every step: the common ones, then each compiler's own.
std::span<const StepSpec> step_table();
const StepSpec* find_step(std::string_view name);

// `option TARGET.NAME = VALUE`: one of several ways in which a target can state the same program.
struct OptionSpec {
    std::string_view name;                  // such as "tvm.index"
    std::vector<std::string_view> choices;  // the first is the default
    std::string_view summary;
};

std::span<const OptionSpec> option_table();
const OptionSpec* find_option(std::string_view name);

}  // namespace loopsmith
