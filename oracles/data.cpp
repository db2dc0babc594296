#include "oracles/data.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "ir/error.h"
#include "ir/limits.h"

namespace loopsmith {
namespace {

enum class Signs : std::uint8_t { Mixed, Negative, Positive };

constexpr std::array<std::string_view, 3> sign_labels = {"mixed data", "negative data", "positive data"};

// The data is part of what a case file means, so this must never change.
std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
    state = (state ^ value) * 0x9e3779b97f4a7c15 + 0x632be59bd9b4e019;
    state = (state ^ (state >> 32)) * 0xd6e8feb86659fd93;
    return state ^ (state >> 29);
}

ValueRange range_for(const Tensor& input, Signs signs) {
    ValueRange range = data_range(input);
    if (signs == Signs::Negative && range.low < 0) range.high = std::min<std::int64_t>(range.high, -1);
    if (signs == Signs::Positive && range.high > 0) range.low = std::max<std::int64_t>(range.low, 1);
    return range;
}

// Appends the elements below one prefix of the index, which `state` has absorbed.
void fill(Buffer& input, ValueRange range, std::size_t axis, std::uint64_t state) {
    using Wide = unsigned __int128;
    const auto low = static_cast<std::uint64_t>(range.low);
    const Wide count = Wide{static_cast<std::uint64_t>(range.high) - low} + 1;
    const auto append = [&](std::uint64_t draw) {
        const std::uint64_t value = low + static_cast<std::uint64_t>(draw * count >> 64);
        input.cells.push_back(cell_of(input.type, static_cast<std::int64_t>(value)));
    };
    if (input.shape.empty()) return append(state);
    for (std::int64_t i = 0; i < input.shape[axis]; ++i) {
        const std::uint64_t inner = mix(state, static_cast<std::uint64_t>(i));
        axis + 1 == input.shape.size() ? append(inner) : fill(input, range, axis + 1, inner);
    }
}

void fill_input(Buffer& buffer, const Tensor& input, Signs signs, std::size_t count) {
    if (input.values) {
        buffer.cells = input.values->cells;
        return;
    }
    if (count == 0) return;
    const ValueRange range = range_for(input, signs);
    std::uint64_t state = mix(static_cast<std::uint64_t>(range.low), 0);
    state = mix(state, static_cast<std::uint64_t>(range.high));
    for (const char letter : input.name) state = mix(state, static_cast<unsigned char>(letter));
    buffer.cells.reserve(count);
    fill(buffer, range, 0, state);
}

// A value that a result is unlikely to equal, and another one in each run of a column.
Cell prefill(Scalar type, Signs signs) {
    const int variation = 6 * static_cast<int>(signs);
    if (is_float(type)) return float_cell(-77777.25 - variation);
    return highest(bits(type) == 64 ? Scalar::I32 : type) / 5 * 4 + 1 + variation;
}

std::string column_label(const Program& program, std::size_t column) {
    std::string label;
    for (const Size& size : program.sizes) label += fmt::format("{} = {}, ", size.name, size.values[column]);
    return label;
}

bool repeats_a_column(const Program& program, std::size_t column) {
    for (std::size_t earlier = 0; earlier < column; ++earlier) {
        const auto same = [&](const Size& size) { return size.values[earlier] == size.values[column]; };
        if (std::ranges::all_of(program.sizes, same)) return true;
    }
    return false;
}

// The arguments' names, types and shapes in one column.
Run empty_run(const Program& program, std::size_t column) {
    Run run{.label = column_label(program, column)};
    for (const Size& size : program.sizes) run.sizes.push_back(size.values[column]);
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role == Role::Temp) continue;
        (tensor.role == Role::Input ? run.inputs : run.outputs)
            .push_back({tensor.name, tensor.type, program.shape_in(tensor, column), {}});
    }
    return run;
}

void check_memory(const std::vector<Run>& columns) {
    std::int64_t total = 0;
    for (const Run& run : columns) {
        for (const auto* buffers : {&run.inputs, &run.outputs}) {
            for (const Buffer& buffer : *buffers) total += element_count(buffer.shape) * std::ssize(sign_labels);
        }
        if (total > limits::elements) {
            throw LimitReached(
                fmt::format("the runs' inputs and outputs hold more than {} elements", limits::elements));
        }
    }
}

}  // namespace

std::int64_t element_count(std::span<const std::int64_t> shape) {
    constexpr std::int64_t most = std::int64_t{1} << 31;
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count = std::min(count * std::clamp<std::int64_t>(extent, 0, most), most);
    return count;
}

std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape, std::int64_t offset) {
    std::vector<std::int64_t> index(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        index[axis] = offset % shape[axis];
        offset /= shape[axis];
    }
    return fmt::format("{}[{}]", tensor, fmt::join(index, ", "));
}

std::vector<Run> runs_of(const Program& program) {
    std::vector<Run> columns;
    for (std::size_t column = 0; column < program.columns(); ++column) {
        if (!repeats_a_column(program, column)) columns.push_back(empty_run(program, column));
    }
    check_memory(columns);

    std::vector<Run> runs;
    runs.reserve(columns.size() * sign_labels.size());
    for (const Run& column : columns) {
        const std::ptrdiff_t first = std::ssize(runs);
        for (const Signs signs : {Signs::Mixed, Signs::Negative, Signs::Positive}) {
            Run run = column;
            auto input = run.inputs.begin();
            for (const Tensor& tensor : program.tensors) {
                if (tensor.role != Role::Input) continue;
                fill_input(*input, tensor, signs, static_cast<std::size_t>(element_count(input->shape)));
                ++input;
            }
            const auto same_inputs = [&](const Run& earlier) { return earlier.inputs == run.inputs; };
            if (std::any_of(runs.begin() + first, runs.end(), same_inputs)) continue;
            for (Buffer& output : run.outputs) {
                output.cells.assign(static_cast<std::size_t>(element_count(output.shape)), prefill(output.type, signs));
            }
            run.label += sign_labels[static_cast<std::size_t>(signs)];
            runs.push_back(std::move(run));
        }
    }
    return runs;
}

}  // namespace loopsmith
