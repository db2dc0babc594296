#pragma once

#include <functional>
#include <map>
#include <string>

namespace loopsmith {

// Relative weights by name. 0 leaves one out.
using Weights = std::map<std::string, int, std::less<>>;

// Chances are in percent. Each case switches a random subset of them off, and doubles a few.
struct ProgramPolicy {
    int max_stages = 5;
    int work = 160;         // iterations of one stage, in most cases
    int large_work = 2500;  // and in the others
    int large = 5;

    int run_time_sizes = 22;
    int empty_extent = 2;
    int rank_zero = 4;
    int mixed_types = 20;  // a stage whose type differs from the program's
    int narrow_types = 30;
    int extra_output = 15;
    int smaller_consumer = 15;

    int classic = 40;  // a stage in a well-known shape: matmul, convolution, pooling, border and so on
    int reduction = 35;
    int fold = 8;
    int update = 14;
    int tuple = 6;
    int where = 20;
    int start = 25;

    int odd_index = 35;  // anything but a plain iterator
    int data_index = 6;
    int condition = 14;
    int iterator_value = 12;
    int division = 12;
};

struct SchedulePolicy {
    int min_steps = 3;
    int max_steps = 14;
    int odd = 10;         // percent of steps that are drawn without regard to legality
    int same_stage = 65;  // percent of steps that stay on the stage of the one before
    int same_loop = 50;   // percent of loops that are among those just made or used
    int left_out = 25;    // percent of the kinds of step and tail that one case does without
    int size_factor = 10;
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

// Every weight of the generator.
struct Policy {
    ProgramPolicy program;
    SchedulePolicy schedule;
};

}  // namespace loopsmith
