#include "oracles/machine/faults.h"

#include <fmt/format.h>

#include <string>
#include <vector>

namespace loopsmith::machine {
namespace {

std::vector<std::int64_t> values_of(const Code& code, RegisterList list) {
    std::vector<std::int64_t> values;
    for (const Register each : code.list(list)) values.push_back(code.registers[each].cell);
    return values;
}

std::string_view kind_of(const BufferInfo& buffer) {
    return buffer.role == Role::Input ? "an input" : buffer.role == Role::Output ? "an output" : "a temp";
}

// Such as ", at io = 1, ii = 3".
std::string position(const Code& code, const Instruction& instruction) {
    std::string text;
    for (int index = code.sites[instruction.site].loop; index != outside_loops;) {
        const LoopInfo& loop = code.loops[static_cast<std::size_t>(index)];
        index = loop.parent;
        text.insert(0, fmt::format(", {}{} = {}", index == outside_loops ? "at " : "", loop.source->variable,
                                   code.registers[loop.variable].cell));
    }
    return text;
}

std::string accessed_element(const Code& code, const Instruction& access) {
    const BufferInfo& buffer = code.buffers[access.b];
    const std::vector<std::int64_t> index = values_of(code, code.sites[access.site].indices);
    if (index.size() != buffer.shape.count) return fmt::format("flat element {} of {}", index.front(), buffer.name);
    return fmt::format("{}[{}]", buffer.name, fmt::join(index, ", "));
}

std::string element_at(const Code& code, std::uint32_t index, std::int64_t offset) {
    const BufferInfo& buffer = code.buffers[index];
    if (!buffer.fixed_shape) return fmt::format("flat element {} of {}", offset, buffer.name);
    return element_name(buffer.name, values_of(code, buffer.shape), offset);
}

std::string_view kind_of_garbage(Origin from) {
    switch (from) {
        case origin::undefined: return "an undefined value";
        case origin::masked_lane: return "a lane that is masked off";
        case origin::overflow: return "a signed overflow";
        case origin::shift: return "a shift out of range";
        case origin::conversion: return "a conversion out of range";
        default: return "unwritten memory";
    }
}

std::string source_of(const Code& code, Origin from) {
    if (!origin::is_unwritten(from)) return std::string(kind_of_garbage(from));
    return element_at(code, origin::buffer_of(from), origin::offset_of(from)) + " (read before any store)";
}

bool is_store(const Instruction& access) { return access.opcode >= Opcode::StoreInput; }

}  // namespace

Stop bad_access(const Code& code, const Instruction& access) {
    if (const Origin from = code.registers[access.a].garbage; from != origin::defined) {
        Stop stop = garbage_used(code, access, from, "an address");
        stop.detail += fmt::format(", and may lead outside {}", code.buffers[access.b].name);
        return stop;
    }
    const BufferInfo& buffer = code.buffers[access.b];
    const std::string element = accessed_element(code, access);
    if (access.opcode == Opcode::StoreInput) {
        return {Verdict::OutOfBounds, fmt::format("writes {}, which is an input{}", element, position(code, access)),
                "write to an input"};
    }
    const std::string_view verb = is_store(access) ? "write" : "read";
    return {Verdict::OutOfBounds,
            fmt::format("{}s {}, outside the shape [{}]{}", verb, element,
                        fmt::join(values_of(code, buffer.shape), ", "), position(code, access)),
            fmt::format("{} outside {}", verb, kind_of(buffer))};
}

Stop race(const Code& code, const Instruction& access, int loop, bool stores_differ) {
    const For& source = *code.loops[static_cast<std::size_t>(loop)].source;
    const std::string_view kind = source.kind == LoopKind::Parallel ? "parallel" : "vectorized";
    return {Verdict::Race,
            fmt::format("iterations of the {} loop {} share {}, and {}{}", kind, source.variable,
                        accessed_element(code, access),
                        stores_differ ? "it gets different values" : "one reads what another writes",
                        position(code, access)),
            fmt::format("race in a {} loop", kind)};
}

Stop garbage_used(const Code& code, const Instruction& instruction, Origin from, std::string_view use) {
    return {Verdict::Uninitialized,
            fmt::format("garbage from {} reaches {}{}", source_of(code, from), use, position(code, instruction)),
            fmt::format("{} reaches {}", kind_of_garbage(from), use)};
}

Stop garbage_in_output(const Code& code, std::uint32_t buffer, std::int64_t offset, Origin from) {
    const std::string element = element_at(code, buffer, offset);
    if (from == origin::unwritten(buffer, static_cast<std::uint64_t>(offset))) {
        return {Verdict::Uninitialized, element + " is never written, or only from its own garbage",
                "an output is not written"};
    }
    return {Verdict::Uninitialized, fmt::format("garbage from {} reaches {}", source_of(code, from), element),
            fmt::format("{} reaches an output", kind_of_garbage(from))};
}

Stop zero_divisor(const Code& code, const Instruction& division) {
    return {Verdict::Crash, "divides by zero" + position(code, division), "division by zero"};
}

Stop failed_assert(const Code& code, const Instruction& check) {
    const Assert& source = *code.asserts[check.b];
    return {source.verdict, source.message + position(code, check),
            source.rule.empty() ? "a failed assertion" : source.rule, &source};
}

}  // namespace loopsmith::machine
