#include "fuzz/generate/draft.h"

#include <algorithm>

#include "ir/names.h"

namespace loopsmith {
namespace {

// Powers of two and their neighbours, primes, and numbers with many divisors.
constexpr auto usual_extents =
    std::to_array<std::int64_t>({1, 2,  2,  3,  3,  4,  4,  4,  5,  5,  6,  6,  7,  7,  8,  8,  8,
                                 9, 10, 11, 12, 12, 13, 15, 16, 16, 17, 20, 24, 32, 33, 48, 64, 70});

std::int64_t draw_length(Random& random, std::int64_t room) {
    const auto count = static_cast<std::size_t>(std::ranges::upper_bound(usual_extents, room) - usual_extents.begin());
    if (count == 0) return 1;
    // Where there is much room, use it.
    const std::size_t place = random.below(count);
    return usual_extents[room > 40 ? std::max(place, random.below(count)) : place];
}

}  // namespace

std::int64_t DraftTensor::elements() const {
    std::int64_t count = 1;
    for (const Extent& extent : shape) count *= std::max<std::int64_t>(extent.most(), 1);
    return count;
}

Draft::Draft(Random& source, const Capabilities& able, const ProgramPolicy& usual)
    : random(source), capabilities(able), policy(usual.varied(source)) {
    type_ = any_type();
    if (capabilities.run_time_sizes && random.percent(policy.run_time_sizes))
        columns_ = random.pick(std::array{1, 2, 2, 2, 3});
}

void Draft::adopt(const Program& program) {
    sizes_ = program.sizes;
    stages_ = program.stages;
    columns_ = sizes_.empty() ? 0 : program.columns();
    for (const Tensor& tensor : program.tensors) {
        DraftTensor& adopted = tensors_.emplace_back(tensor);
        adopted.span = span_within(tensor.type, 9);
        adopted.read = tensor.role != Role::Output;
        for (const Expr& length : tensor.shape) {
            Extent& extent = adopted.shape.emplace_back(length);
            for (std::size_t column = 0; column < max_columns; ++column) {
                extent.values[column] = program.extent_in(length, std::min(column, program.columns() - 1));
            }
        }
    }
}

Program Draft::finish() && {
    for (const Stage& stage : stages_) {
        if (stage.kind == StageKind::Update) continue;
        const bool read = std::ranges::any_of(stage.tensors, [&](const auto& name) { return tensor(name).read; });
        const Role role = !read || random.percent(policy.extra_output) ? Role::Output : Role::Temp;
        for (const std::string& name : stage.tensors) tensor(name).declared.role = role;
    }
    Program program{.sizes = std::move(sizes_), .stages = std::move(stages_)};
    program.tensors.reserve(tensors_.size());
    for (const Role role : {Role::Input, Role::Temp, Role::Output}) {
        for (DraftTensor& tensor : tensors_) {
            if (tensor.declared.role == role) program.tensors.push_back(std::move(tensor.declared));
        }
    }
    return program;
}

Scalar Draft::any_type() {
    using enum Scalar;
    const Scalar wanted = random.percent(policy.narrow_types)
                              ? random.pick(std::array{I8, I16, I16, U8, U8, U16, U32})
                              : random.pick(std::array{I32, I32, I32, I32, I32, F32, F32, F32, I64, F64});
    return has_type(wanted) ? wanted : random.pick(capabilities.types);
}

bool Draft::has_type(Scalar type) const { return capabilities.types.empty() || has_item(capabilities.types, type); }

Scalar Draft::draw_type() { return random.percent(policy.mixed_types) ? any_type() : type_; }

Extent Draft::extent_of(const Size& size) const {
    Extent extent{variable(size.name)};
    for (std::size_t column = 0; column < max_columns; ++column) {
        extent.values[column] = size.values[std::min(column, size.values.size() - 1)];
    }
    return extent;
}

Extent Draft::draw_size(std::int64_t room) {
    if (sizes_.empty() || (sizes_.size() == 1 && sizes_[0].name != "m" && random.percent(50))) {
        Size& size = sizes_.emplace_back(sizes_.empty() ? "n" : "m");
        for (std::size_t column = 0; column < columns_; ++column) {
            const bool empty = column > 0 && capabilities.empty_extents && random.percent(4 * policy.empty_extent);
            size.values.push_back(empty ? 0 : draw_length(random, room));
        }
        if (random.percent(35)) size.bound = std::ranges::max(size.values) + random.pick(std::array{0, 0, 1, 4});
        return extent_of(size);
    }
    return extent_of(random.pick(sizes_));
}

Extent Draft::draw_extent(std::int64_t room) {
    if (columns_ > 0 && room >= 3 && random.percent(55)) {
        // The margin leaves room for a window.
        const std::int64_t margin = random.pick(std::array{0, 0, 0, 0, 1, 2, 2});
        const Extent size = draw_size(room - margin);
        if (size.most() <= room) return size.plus(margin);
    }
    if (capabilities.empty_extents && random.percent(policy.empty_extent) && random.percent(50))
        return Extent::fixed(0);
    return Extent::fixed(draw_length(random, room));
}

std::vector<Extent> Draft::draw_shape(std::size_t rank, std::int64_t room) {
    std::vector<Extent> shape;
    for (auto left = static_cast<std::int64_t>(rank); left > 0; --left) {
        std::int64_t share = 1;
        while (share < usual_extents.back() && saturating_power(share + 1, left) <= room) ++share;
        if (left > 1) share += share / 2;
        if (policy.work < policy.large_work) share = std::min<std::int64_t>(share, 33);
        shape.push_back(draw_extent(share));
        room /= std::max<std::int64_t>(shape.back().most(), 1);
    }
    random.shuffle(shape);
    return shape;
}

DraftTensor& Draft::add_tensor(std::string_view letters, Role role, Scalar type, std::vector<Extent> shape) {
    Tensor declared{.role = role, .type = type};
    const auto taken = [&](const DraftTensor& other) { return other.declared.name == declared.name; };
    for (std::size_t count = 0; count == 0 || std::ranges::any_of(tensors_, taken); ++count) {
        declared.name = letters[count % letters.size()];
        if (count >= letters.size()) declared.name += std::to_string(count / letters.size());
    }
    declared.shape.reserve(shape.size());
    for (const Extent& extent : shape) declared.shape.push_back(extent.expr);
    return tensors_.emplace_back(std::move(declared), std::move(shape));
}

DraftTensor& Draft::add_input(Scalar type, std::vector<Extent> shape) {
    DraftTensor& input = add_tensor("ABCDEFGH", Role::Input, type, std::move(shape));
    if ((bits(type) < 32 || is_unsigned(type)) && random.percent(policy.full_range)) {
        const Span full = span_within(type, magnitude_limit(type));
        input.declared.range = {full.low, full.high};
    } else if (random.percent(policy.input_range)) {
        const Span wide = span_within(type, std::min<std::int64_t>(magnitude_limit(type), 255));
        const ValueRange range =
            random.pick(std::to_array<ValueRange>({{1, 9}, {0, 1}, {-9, -1}, {1, 3}, {wide.low, wide.high}}));
        if (range.low >= wide.low) input.declared.range = range;
    }
    const ValueRange range = data_range(input.declared);
    input.span = {range.low, range.high};
    return input;
}

DraftTensor& Draft::add_result(const Value& value, std::span<const Axis> spatial) {
    std::vector<Extent> shape;
    shape.reserve(spatial.size());
    for (const Axis& axis : spatial) shape.push_back(axis.extent);
    DraftTensor& result = add_tensor("PQRSTUVW", Role::Temp, value.type(), std::move(shape));
    result.span = value.span;
    return result;
}

DraftTensor& Draft::tensor(std::string_view name) {
    return *std::ranges::find_if(tensors_, [&](const DraftTensor& tensor) { return tensor.declared.name == name; });
}

Program generate_program(Random& random, const Capabilities& capabilities, const ProgramPolicy& policy) {
    Draft draft(random, capabilities, policy);
    const auto stages = static_cast<std::size_t>(std::min(policy.stages.draw(random), policy.max_stages));
    while (draft.stages().size() < stages) {
        const bool updated = capabilities.updates && random.percent(draft.policy.update);
        add_stage(draft, !updated && draft.stages().size() + 1 == stages);
        if (!updated) continue;
        do {
            add_update(draft);
        } while (random.percent(25) && draft.stages().size() <= stages);
    }
    return std::move(draft).finish();
}

Program extend_program(const Program& program, Random& random, const Capabilities& capabilities,
                       const ProgramPolicy& policy) {
    Draft draft(random, capabilities, policy);
    draft.adopt(program);
    if (capabilities.updates && random.percent(2 * policy.update)) {
        add_update(draft);
    } else {
        add_stage(draft, true);
    }
    return std::move(draft).finish();
}

}  // namespace loopsmith
