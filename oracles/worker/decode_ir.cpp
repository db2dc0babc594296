#include "oracles/worker/decode_ir.h"

#include <charconv>
#include <cmath>
#include <limits>

#include "oracles/worker/codec.h"
#include "oracles/worker/spellings.h"

namespace loopsmith {
namespace {

Type decode_type(Json json) {
    const std::string_view text = json.view();
    const std::size_t cross = text.find('x');
    const std::optional<Scalar> scalar = scalar_named(text.substr(0, cross));
    int lanes = 1;
    if (cross != std::string_view::npos) {
        const auto [end, error] = std::from_chars(text.begin() + cross + 1, text.end(), lanes);
        if (end != text.end() || error != std::errc()) lanes = 0;
    }
    if (!scalar || lanes < 1 || lanes > protocol_lanes) json.fail("a type such as f32 or i32x8");
    return {*scalar, lanes};
}

Cell decode_cell(Json json, Scalar type) {
    if (type == Scalar::F32) return float_cell(static_cast<float>(json.real()));
    if (type == Scalar::F64) return float_cell(json.real());
    return type == Scalar::Bool && json.is_boolean() ? Cell{json.boolean()} : json.integer();
}

bool takes(Op op, std::size_t operands) {
    using enum Op;
    switch (op) {
        case Const:
        case Var:
        case Garbage: return operands == 0;
        case Read: return true;
        case MaskedRead: return operands >= 1;
        case Shuffle: return operands >= 2;
        case Cast:
        case Neg:
        case Abs:
        case Not:
        case Reinterpret:
        case Floor:
        case Ceil:
        case Trunc:
        case Broadcast:
        case ReduceLanes: return operands == 1;
        case Clamp:
        case If:
        case Select: return operands == 3;
        default: return operands == 2;
    }
}

Body decode_body(Json object, std::string_view key, std::size_t steps);

Statement decode_statement(Json json, std::size_t steps) {
    if (const auto name = json.find("let")) return Let{name->text(), decode_expr(json["value"])};
    if (const auto name = json.find("store")) {
        return Store{name->text(), json["at"].list(decode_expr), decode_expr(json["value"]),
                     decode_optional_expr(json, "mask"), json.flag_at("atomic")};
    }
    if (const auto name = json.find("for")) {
        const auto kind = json.find("kind");
        return For{name->text(), decode_expr(json["min"]), decode_expr(json["extent"]),
                   kind ? decode_enum<LoopKind>(*kind, spellings::loop_kinds) : LoopKind::Serial,
                   decode_body(json, "body", steps)};
    }
    if (const auto condition = json.find("if")) {
        return IfThen{decode_expr(*condition), decode_body(json, "then", steps), decode_body(json, "else", steps)};
    }
    if (const auto name = json.find("allocate")) {
        return Allocate{name->text(), decode_scalar(json["type"]), json["shape"].list(decode_expr)};
    }
    if (const auto condition = json.find("assert")) {
        Refusal cause = decode_refusal(json, steps);
        return Assert{decode_expr(*condition), decode_verdict(json, "verdict", Verdict::Refused), std::move(cause.rule),
                      std::move(cause.message), cause.step};
    }
    json.fail("a statement: for, if, let, allocate, store or assert");
}

Body decode_body(Json object, std::string_view key, std::size_t steps) {
    return object.list_at(key, [&](Json statement) { return decode_statement(statement, steps); });
}

}  // namespace

Scalar decode_scalar(Json json) { return json.named(scalar_named, "a type such as f32"); }

Verdict decode_verdict(Json object, std::string_view key, Verdict otherwise) {
    const std::optional<Json> verdict = object.find(key);
    return verdict ? verdict->named(verdict_named, "a verdict such as pass or refused") : otherwise;
}

std::vector<Cell> decode_cells(Json json, Scalar type) {
    return json.list([&](Json item) { return decode_cell(item, type); });
}

Expr decode_expr(Json json) {
    using I32 = std::numeric_limits<std::int32_t>;
    if (json.is_text()) return variable(json.text());
    if (json.is_integer()) return constant(Scalar::I32, json.integer_in(I32::min(), I32::max()));
    const std::vector<Json> items = json.items();
    auto next = items.begin();
    const auto take = [&] {
        if (next == items.end()) json.fail("an expression such as [\"add\", \"i32\", \"i\", 1]");
        return *next++;
    };
    const Op op = take().named(op_named, "an operation such as add");
    const Type type = decode_type(take());
    std::string name;
    Cell value = 0;
    if (op == Op::Var || op == Op::Read || op == Op::MaskedRead || op == Op::Let) name = take().text();
    if (op == Op::Const) value = decode_cell(take(), type.scalar);
    if (op == Op::ReduceLanes) value = static_cast<Cell>(take().named(op_named, "an operation such as add"));
    if (!takes(op, items.end() - next)) json.fail(fmt::format("another number of operands for {}", to_string(op)));
    std::vector<Expr> operands;
    operands.reserve(items.end() - next);
    while (next != items.end()) operands.push_back(decode_expr(*next++));
    return make_expr(op, type, std::move(operands), std::move(name), value);
}

Expr decode_optional_expr(Json object, std::string_view key) {
    const std::optional<Json> member = object.find(key);
    return member ? decode_expr(*member) : Expr();
}

Refusal decode_refusal(Json json, std::size_t steps) {
    Refusal refusal{.rule = json.text_at("rule"), .message = json.text_at("message")};
    if (const std::optional<Json> step = json.find("step")) {
        refusal.step = static_cast<int>(step->integer_in(Refusal::whole_schedule, static_cast<int>(steps) - 1));
    }
    return refusal;
}

Kernel decode_kernel(Json json, std::size_t steps) {
    const std::optional<Json> bits = json.find("undefined_overflow_bits");
    return {json["body"].list([&](Json statement) { return decode_statement(statement, steps); }),
            bits ? static_cast<int>(bits->integer_in(0, 64)) : 0};
}

}  // namespace loopsmith
