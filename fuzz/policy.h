#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "fuzz/odds.h"
#include "fuzz/random.h"
#include "ir/program.h"

namespace loopsmith {

// Relative weights by name. 0 leaves one out.
using Weights = std::map<std::string, int, std::less<>>;

// The well-known shapes of a stage.
enum class Form : std::uint8_t {
    Copy,
    Transpose,
    Elementwise,
    Bias,
    Contraction,
    Convolution,
    Pooling,
    Reduce,
    Stencil,
    Border,
    Resample,
    Concatenation,
    Free,  // none of them
};

// How a stage walks one dimension of the tensor that it takes its shape from.
enum class Walk : std::uint8_t {
    Same,      // i
    Smaller,   // i + c, over part of the dimension
    Stencil,   // i, i + 1, ...
    Reverse,   // c - i
    Stride,    // s * i
    Upsample,  // i / c
    Wrap,      // i % c
    Border,    // i - c, past both ends
    Constant,  // c
    Diagonal,  // an iterator that is already in use
    Reshape,   // c * i + j
    Flatten,   // i / c here, and i % c in the next dimension
    Mirror,    // abs(i - c)
    Shuffle,   // i % a * b + i / a
    Skew,      // i + j
    Nested,    // several of these operations, one on the other
    Longer,    // i, past the end
    Reduced,   // k
    Window,    // s * i + d * k, or with k reversed
    PaddedWindow,
};

enum class IndexForm : std::uint8_t {
    Offset,
    Reverse,
    Sum,
    Difference,
    Scaled,
    Quotient,
    Remainder,
    Nested,
    Pair,    // the product, quotient, remainder, least or greatest of two iterators
    Choice,  // an `if`
    Constant,
};
// One operation of a nested index.
enum class Layer : std::uint8_t {
    Offset,
    Reverse,
    Scale,
    Quotient,
    Remainder,
    Limit,   // min or max
    Mirror,  // abs
    Again,   // joined with the index that it started from
    Resize,  // times a fraction, as a float
    Narrow,  // through a narrow type
};
enum class Operand : std::uint8_t { Input, Reread, Constant };
enum class Test : std::uint8_t { Threshold, Parity, Iterators, Index, Data, Both, Either, Not };
// What a fold or an update does with the value so far.
enum class Recurrence : std::uint8_t { Add, Subtract, Multiply, Max, Min, Alternate, Horner, Floored, Last, Assign };
// Where an update stores, along one dimension.
enum class Destination : std::uint8_t { Spatial, Iterator, Scatter, Scan, Computed };

// Plain numbers are chances in percent. Each case switches a random subset of the chances and odds off, and doubles
// a few.
struct ProgramPolicy {
    int max_stages = 7;
    int work = 120;         // iterations of one stage, in most cases
    int large_work = 2500;  // and in the others
    int large = 3;
    int left_out = 20;

    int run_time_sizes = 18;
    int empty_extent = 2;
    int rank_zero = 3;
    int mixed_types = 12;  // a stage or input whose type differs from the program's
    int narrow_types = 25;
    int input_range = 20;
    int full_range = 25;  // an input of a narrow type that takes nearly all of its values
    int extra_output = 10;
    int branch = 22;  // a stage that does not follow the one before
    int smaller_consumer = 12;
    int transposed = 15;

    int classic = 45;  // a stage in a well-known shape
    int reduction = 35;
    int fold = 10;
    int update = 14;
    int tuple = 5;
    int where = 20;
    int start = 25;
    int constant_body = 4;

    int odd_index = 30;  // anything but a plain iterator
    int data_index = 5;
    int condition = 14;
    int iterator_value = 14;
    int division = 14;
    int conversion = 10;  // integer arithmetic in a wider type, or a pass through a narrower one
    int negative = 12;    // a factor or divisor in a nested index

    Odds<int> stages = {{1, 22}, {2, 33}, {3, 27}, {4, 13}, {5, 4}, {7, 1}};
    Odds<Form> forms = {{Form::Elementwise, 8}, {Form::Copy, 8},         {Form::Transpose, 5},
                        {Form::Bias, 8},        {Form::Contraction, 16}, {Form::Convolution, 8},
                        {Form::Pooling, 6},     {Form::Reduce, 12},      {Form::Stencil, 14},
                        {Form::Border, 10},     {Form::Resample, 12},    {Form::Concatenation, 5}};
    Odds<Walk> walks = {{Walk::Smaller, 10},  {Walk::Stencil, 14}, {Walk::Reverse, 10}, {Walk::Stride, 10},
                        {Walk::Upsample, 10}, {Walk::Wrap, 6},     {Walk::Border, 10},  {Walk::Constant, 5},
                        {Walk::Diagonal, 5},  {Walk::Reshape, 4},  {Walk::Flatten, 4},  {Walk::Mirror, 3},
                        {Walk::Shuffle, 3},   {Walk::Skew, 4},     {Walk::Nested, 12}};
    Odds<Walk> reducing_walks = {{Walk::Reduced, 60}, {Walk::Window, 25}, {Walk::PaddedWindow, 8}};
    Odds<IndexForm> indices = {{IndexForm::Offset, 25},    {IndexForm::Reverse, 14},  {IndexForm::Sum, 14},
                               {IndexForm::Difference, 5}, {IndexForm::Scaled, 12},   {IndexForm::Quotient, 10},
                               {IndexForm::Remainder, 10}, {IndexForm::Constant, 10}, {IndexForm::Nested, 18},
                               {IndexForm::Pair, 5},       {IndexForm::Choice, 3}};
    Odds<Layer> layers = {{Layer::Offset, 12},    {Layer::Reverse, 10}, {Layer::Scale, 10}, {Layer::Quotient, 20},
                          {Layer::Remainder, 18}, {Layer::Limit, 14},   {Layer::Mirror, 4}, {Layer::Again, 10},
                          {Layer::Resize, 5},     {Layer::Narrow, 5}};
    Odds<StageKind> reducers = {
        {StageKind::Sum, 55}, {StageKind::MaxOf, 18}, {StageKind::MinOf, 12}, {StageKind::Prod, 15}};
    Odds<Op> operators = {{Op::Add, 36}, {Op::Sub, 16}, {Op::Mul, 24}, {Op::Min, 5},
                          {Op::Max, 6},  {Op::Abs, 3},  {Op::Neg, 3},  {Op::Clamp, 2}};
    Odds<Operand> operands = {{Operand::Input, 40}, {Operand::Reread, 25}, {Operand::Constant, 35}};
    Odds<Test> tests = {{Test::Threshold, 35}, {Test::Parity, 10}, {Test::Iterators, 15}, {Test::Data, 20},
                        {Test::Both, 12},      {Test::Either, 6},  {Test::Not, 3},        {Test::Index, 12}};
    Odds<Recurrence> folds = {{Recurrence::Horner, 40}, {Recurrence::Alternate, 25}, {Recurrence::Floored, 12},
                              {Recurrence::Last, 12},   {Recurrence::Add, 5},        {Recurrence::Subtract, 3}};
    Odds<Recurrence> updates = {{Recurrence::Add, 40},    {Recurrence::Subtract, 6}, {Recurrence::Multiply, 6},
                                {Recurrence::Max, 8},     {Recurrence::Min, 5},      {Recurrence::Alternate, 6},
                                {Recurrence::Horner, 10}, {Recurrence::Floored, 3},  {Recurrence::Last, 4},
                                {Recurrence::Assign, 12}};
    Odds<Destination> destinations = {{Destination::Spatial, 45},
                                      {Destination::Iterator, 10},
                                      {Destination::Scatter, 15},
                                      {Destination::Scan, 15},
                                      {Destination::Computed, 15}};

    // This policy with one case's subset of features.
    [[nodiscard]] ProgramPolicy varied(Random& random) const;
};

// How a factor relates to the extent that it cuts. One that is Below may divide it or not.
enum class FactorKind : std::uint8_t { Below, Divisor, Above, One };

struct SchedulePolicy {
    int min_steps = 4;
    int max_steps = 14;
    int odd = 10;         // percent of steps that are drawn without regard to legality
    int same_stage = 65;  // percent of steps that stay on the stage of the one before
    int same_loop = 50;   // percent of loops that are among those just made or used
    int left_out = 25;    // percent of the kinds of step and tail that one case does without
    int size_factor = 10;
    int malformed = 15;  // percent of odd steps with a bad number, name or length of list
    int any_order = 30;  // percent of cases that do not lean to structure first, then loops, then marks
    int follow_up = 30;  // percent of steps that bring the steps that usually come next
    int option = 65;     // percent of options that are drawn, and not left at their default
    Odds<FactorKind> factors = {
        {FactorKind::Below, 60}, {FactorKind::Divisor, 22}, {FactorKind::Above, 11}, {FactorKind::One, 7}};
    // A step or tail that is not listed has the default weight.
    int default_weight = 10;
    Weights steps = {
        {"split", 70},
        {"fuse", 20},
        {"reorder", 28},
        {"reverse", 10},
        {"partition", 8},
        {"merge", 14},
        {"unroll", 14},
        {"vectorize", 24},
        {"parallel", 16},
        {"trim_guards", 8},
        {"compute_at", 55},
        {"reverse_compute_at", 22},
        {"store_at", 40},
        {"compute_inline", 12},
        {"reverse_compute_inline", 10},
        {"cache_read", 12},
        {"cache_write", 12},
        {"rfactor", 24},
        {"decompose_reduction", 16},
        {"decompose_padding", 30},
        {"transform_layout", 12},
        {"pad_einsum", 16},
        {"pad", 16},
        {"pack", 16},
    };
    Weights tails = {{"guard", 40}, {"exact", 10}, {"round_up", 14}, {"shift_inwards", 16}};
};

enum class Mutation : std::uint8_t {
    // Of the schedule.
    InsertSteps,
    NewEnding,
    RedrawStep,
    MoveStep,
    DropStep,
    NudgeArgument,
    Options,
    // Of the program.
    Simplify,
    AddStage,
    Resize,
    RunTimeSize,
    Expression,
    Reducer,
    Type,
    Role,
};

// Every weight of the generator and the mutator.
struct Policy {
    ProgramPolicy program;
    SchedulePolicy schedule;
    Odds<Mutation> mutations = {{Mutation::InsertSteps, 22}, {Mutation::NewEnding, 5},   {Mutation::RedrawStep, 12},
                                {Mutation::MoveStep, 5},     {Mutation::DropStep, 10},   {Mutation::NudgeArgument, 14},
                                {Mutation::Options, 3},      {Mutation::Simplify, 6},    {Mutation::AddStage, 7},
                                {Mutation::Resize, 10},      {Mutation::RunTimeSize, 2}, {Mutation::Expression, 10},
                                {Mutation::Reducer, 4},      {Mutation::Type, 3},        {Mutation::Role, 2}};
};

}  // namespace loopsmith
