#include "oracles/machine/assembler.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "oracles/machine/arithmetic.h"

namespace loopsmith::machine {
namespace {

// Room for a usual case, so that nothing grows while it compiles.
constexpr std::size_t usual_registers = 128;
constexpr std::size_t usual_block = 40;

std::uint32_t length(const std::vector<Instruction>& block) { return static_cast<std::uint32_t>(block.size()); }

}  // namespace

Assembler::Assembler(Code& code, int undefined_overflow_bits)
    : code_(code), undefined_overflow_bits_(undefined_overflow_bits) {
    code_.registers.reserve(usual_registers);
    code_.lists.reserve(usual_registers);
    code_.sites.reserve(usual_block);
    facts_.reserve(usual_registers);
    operations_.reserve(usual_block);
    constants_.reserve(usual_block / 2);
    constant(0);
    constant(1);
    open();
}

Register Assembler::new_register(Facts facts) {
    facts_.push_back(facts);
    code_.registers.emplace_back();
    return static_cast<Register>(facts_.size() - 1);
}

Register Assembler::constant(Cell cell, Origin garbage) {
    const auto [entry, is_new] = constants_.try_emplace({cell, garbage});
    if (is_new) {
        entry->second = new_register({.defined = garbage == origin::defined, .constant = garbage == origin::defined});
        code_.registers.back() = {cell, garbage};
    }
    return entry->second;
}

Register Assembler::garbage(Scalar type, Origin from) { return constant(poison(type, false), from); }

Register Assembler::parameter() { return new_register({}); }

Register Assembler::pure(Instruction instruction, bool makes_garbage) {
    const auto kind = std::bit_cast<std::uint32_t>(
        std::array{std::to_underlying(instruction.opcode), std::to_underlying(instruction.op),
                   std::to_underlying(instruction.type), std::to_underlying(instruction.from)});
    const auto [entry, is_new] = operations_.try_emplace(
        {std::uint64_t{kind} << 32 | instruction.a, std::uint64_t{instruction.b} << 32 | instruction.c});
    if (!is_new) return entry->second;
    const Facts a = facts_[instruction.a];
    const Facts b = facts_[instruction.b];
    const Facts c = facts_[instruction.c];
    const std::uint32_t level = std::max({a.level, b.level, c.level});
    instruction.defined = a.defined && b.defined && c.defined && !makes_garbage;
    instruction.result = new_register({level, instruction.defined});
    // An open loop or branch joins its parent only when it closes, so this lands before it.
    blocks_[level].push_back(instruction);
    return entry->second = instruction.result;
}

Opcode Assembler::opcode_for(Op op, Scalar from, Register b) const {
    if (is_float(from)) return op == Op::Add ? Opcode::FloatAdd : op == Op::Mul ? Opcode::FloatMul : Opcode::Compute;
    const auto unless_u64 = [&](Opcode quick) { return from == Scalar::U64 ? Opcode::Compute : quick; };
    const bool safe_divisor = facts_[b].constant && code_.registers[b].cell > 0;
    switch (op) {
        case Op::Add: return Opcode::Add;
        case Op::Sub: return Opcode::Sub;
        case Op::Mul: return Opcode::Mul;
        case Op::Eq: return Opcode::Equal;
        case Op::Ne: return Opcode::NotEqual;
        case Op::Min: return unless_u64(Opcode::Min);
        case Op::Max: return unless_u64(Opcode::Max);
        case Op::Lt: return unless_u64(Opcode::Less);
        case Op::Le: return unless_u64(Opcode::LessEqual);
        case Op::Div: return safe_divisor ? unless_u64(Opcode::Quotient) : Opcode::Divide;
        case Op::Mod: return safe_divisor ? unless_u64(Opcode::Remainder) : Opcode::Divide;
        case Op::DivEuclid: return safe_divisor ? unless_u64(Opcode::Quotient) : Opcode::Compute;
        case Op::ModEuclid: return safe_divisor ? unless_u64(Opcode::Remainder) : Opcode::Compute;
        case Op::DivTrunc:
        case Op::ModTrunc: return safe_divisor ? Opcode::Compute : Opcode::Divide;
        default: return Opcode::Compute;
    }
}

Register Assembler::operation(Op op, Scalar type, Scalar from, Register a, Register b) {
    if (op == Op::Gt || op == Op::Ge) return operation(op == Op::Gt ? Op::Lt : Op::Le, type, from, b, a);
    if (op == Op::Cast && type == from) return a;
    if (from == Scalar::Bool) {
        if (op == Op::And || op == Op::BitAnd || op == Op::Min) return both(a, b);
        if (op == Op::Or || op == Op::BitOr || op == Op::Max) return either(a, b);
        if (op == Op::Not) return negation(a);
    }
    if (is_integer(from) && type == from) {
        if ((op == Op::Add || op == Op::Sub) && b == never) return a;
        if (op == Op::Add && a == never) return b;
        if (op == Op::Mul && a == never && !may_be_garbage(b)) return never;
    }
    const Instruction instruction{opcode_for(op, from, b), op, type, from, 0, a, b};
    if (instruction.opcode == Opcode::Divide) return effect_with_result(instruction);
    const bool may_overflow = instruction.opcode <= Opcode::Mul && undefined_overflow_bits_ > 0;
    return pure(instruction, instruction.opcode == Opcode::Compute || may_overflow);
}

Register Assembler::both(Register a, Register b) {
    if (a == always || b == never || a == b) return b;
    if (b == always || a == never) return a;
    return pure({.opcode = Opcode::Both, .a = a, .b = b});
}

Register Assembler::either(Register a, Register b) {
    if (a == never || b == always || a == b) return b;
    if (b == never || a == always) return a;
    return pure({.opcode = Opcode::Either, .a = a, .b = b});
}

Register Assembler::select(Register condition, Register a, Register b) {
    if (condition == always || condition == never) return condition == always ? a : b;
    return pure({.opcode = Opcode::Select, .a = condition, .b = a, .c = b});
}

Register Assembler::taint(Register value, Register source) {
    return may_be_garbage(source) ? pure({.opcode = Opcode::Taint, .a = value, .b = source}) : value;
}

Register Assembler::offset(Register outer, Register index, Register extent) {
    if (index == never && extent == always) return outer;
    return pure({.opcode = Opcode::Offset, .a = outer, .b = index, .c = extent});
}

void Assembler::effect(Instruction instruction, Site site) {
    site.loop = loop_;
    instruction.site = static_cast<std::uint32_t>(code_.sites.size());
    code_.sites.push_back(site);
    blocks_.back().push_back(instruction);
}

Register Assembler::effect_with_result(Instruction instruction, Site site) {
    instruction.result = new_register({static_cast<std::uint32_t>(blocks_.size() - 1), false});
    effect(instruction, site);
    return instruction.result;
}

RegisterList Assembler::list(std::span<const Register> registers) {
    const RegisterList made{static_cast<std::uint32_t>(code_.lists.size()),
                            static_cast<std::uint32_t>(registers.size())};
    for (const Register each : registers) code_.lists.push_back(each);
    return made;
}

void Assembler::open() {
    if (spare_.empty()) return blocks_.emplace_back().reserve(usual_block);
    blocks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
}

Assembler::Block Assembler::close() {
    Block block = std::move(blocks_.back());
    blocks_.pop_back();
    return block;
}

void Assembler::place(Block block) {
    blocks_.back().insert(blocks_.back().end(), block.begin(), block.end());
    block.clear();
    spare_.push_back(std::move(block));
}

void Assembler::place_branch(Register condition, Block then_block, Block else_block) {
    if (!else_block.empty()) then_block.push_back({.opcode = Opcode::Jump, .c = length(else_block)});
    if (!then_block.empty()) {
        blocks_.back().push_back({.opcode = Opcode::JumpUnless, .a = condition, .c = length(then_block)});
    }
    place(std::move(then_block));
    place(std::move(else_block));
}

Register Assembler::choose(Register condition, FunctionRef<Register()> then_value, FunctionRef<Register()> else_value) {
    open();
    const Register a = then_value();
    Block then_block = close();
    open();
    const Register b = else_value();
    Block else_block = close();
    const bool is_pure = then_block.empty() && else_block.empty();
    Register result = never;
    if (!is_pure) {
        result = new_register({static_cast<std::uint32_t>(blocks_.size() - 1), false});
        then_block.push_back({.opcode = Opcode::Taint, .result = result, .a = a, .b = condition});
        else_block.push_back({.opcode = Opcode::Taint, .result = result, .a = b, .b = condition});
    }
    place_branch(condition, std::move(then_block), std::move(else_block));
    return is_pure ? select(condition, a, b) : result;
}

Register Assembler::when(Register condition, Scalar type, FunctionRef<Register()> value) {
    if (condition == always) return value();
    const Register otherwise = garbage(type, origin::masked_lane);
    if (condition == never) return otherwise;
    open();
    Register result = value();
    Block block = close();
    if (!block.empty()) {
        const Register inner = result;
        result = new_register({static_cast<std::uint32_t>(blocks_.size() - 1), false});
        blocks_.back().push_back({.opcode = Opcode::Taint, .result = result, .a = otherwise});
        block.push_back({.opcode = Opcode::Taint, .result = result, .a = inner});
        blocks_.back().push_back({.opcode = Opcode::JumpUnless, .a = condition, .c = length(block)});
    }
    place(std::move(block));
    return result;
}

void Assembler::branch(Register condition, FunctionRef<void()> then_body, FunctionRef<void()> else_body) {
    open();
    then_body();
    Block then_block = close();
    open();
    else_body();
    place_branch(condition, std::move(then_block), close());
}

void Assembler::loop(const For& source, Register min, Register extent, FunctionRef<void(Register)> body) {
    const bool parallel = source.kind == LoopKind::Parallel || source.kind == LoopKind::Vectorized;
    const bool once = extent == always && !may_be_garbage(min);
    const Register variable = once ? min : new_register({static_cast<std::uint32_t>(blocks_.size())});
    const auto index = static_cast<std::uint32_t>(code_.loops.size());
    code_.loops.push_back({&source, variable, loop_});

    const int parent = std::exchange(loop_, static_cast<int>(index));
    if (once) {
        body(variable);
        loop_ = parent;
        return;
    }
    new_register({});  // the trips left
    parallel_depth_ += parallel;
    open();
    body(variable);
    const std::uint32_t trip = length(blocks_.back()) + 1;
    effect({.opcode = parallel ? Opcode::ParallelNext : Opcode::Next, .result = variable, .b = trip, .c = trip});
    Block block = close();
    parallel_depth_ -= parallel;
    loop_ = parent;

    effect({.opcode = parallel ? Opcode::ParallelLoop : Opcode::Loop,
            .result = variable,
            .a = min,
            .b = extent,
            .c = trip});
    place(std::move(block));
}

void Assembler::finish() {
    blocks_.back().push_back({.opcode = Opcode::Halt});
    code_.instructions = close();
}

}  // namespace loopsmith::machine
