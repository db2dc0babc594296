#include <fmt/format.h>

#include "ir/error.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/json_writer.h"
#include "oracles/worker/spellings.h"

namespace loopsmith {
namespace {

class Encoder : public JsonWriter {
public:
    void greeting(const Greeting& greeting) {
        const TargetInfo& info = greeting.info;
        const Capabilities& can = info.capabilities;
        key("protocol").value(protocol_version);
        key("name").value(info.family);
        key("version").value(info.version);
        key("library").value(info.library);
        key("steps").list(can.steps);
        key("tails").list(can.tails);
        key("options").list(can.options);
        key("types").list(can.types, [&](Scalar type) { value(to_string(type)); });
        key("run_time_sizes").boolean(can.run_time_sizes);
        key("size_factors").boolean(can.size_factors);
        key("folds").boolean(can.folds);
        key("updates").boolean(can.updates);
        key("tuples").boolean(can.tuples);
        key("empty_extents").boolean(can.empty_extents);
        key("placement").value(spellings::of(can.placement, spellings::placements));
        key("lifts").boolean(can.lifts);
        key("traces").boolean(greeting.traces);
        key("exports").boolean(greeting.exports);
        key("isolates").boolean(greeting.isolates);
        key("seconds").value(greeting.seconds);
        if (greeting.lift_seconds) key("lift_seconds").value(*greeting.lift_seconds);
    }

    void request(const Request& request) {
        const Case& subject = request.subject;
        key("task").value(spellings::of(request.task, spellings::tasks));
        objects("sizes", subject.program.sizes, &Encoder::size);
        objects("tensors", subject.program.tensors, &Encoder::tensor);
        objects("stages", subject.program.stages, &Encoder::stage);
        objects("options", subject.options, &Encoder::option);
        objects("steps", subject.steps, &Encoder::step);
        objects("runs", request.runs, &Encoder::run);
        key("waived").list(request.waived);
        if (request.confirms) key("confirms").boolean(true);
    }

    void reply(const Reply& reply) {
        key("status").value(to_string(reply.status));
        text_if_any("message", reply.message);
        text_if_any("signature", reply.signature);
        objects("refusals", reply.refusals, &Encoder::refusal);
        kernel(reply.kernel);
        objects("results", reply.results, &Encoder::result);
        objects("snapshots", reply.snapshots, &Encoder::snapshot);
        text_if_any("source", reply.source);
    }

private:
    template <typename Item>
    void objects(std::string_view name, const std::vector<Item>& items, void (Encoder::*members)(const Item&)) {
        key(name).list(items, [&](const Item& item) { object([&] { (this->*members)(item); }); });
    }

    void cell(Scalar type, Cell content) {
        if (is_float(type)) return value(cell_float(content));
        value(content);
    }

    void cells(Scalar type, const std::vector<Cell>& contents) {
        list(contents, [&](Cell content) { cell(type, content); });
    }

    void type(Type type) {
        if (type.lanes == 1) return value(to_string(type.scalar));
        value(fmt::format("{}x{}", to_string(type.scalar), type.lanes));
    }

    void expr(const Expr& node) {
        constexpr std::uint32_t most_nodes = 1 << 20;
        if (!node) throw InternalError("an expression is absent");
        if (node->size > most_nodes) throw LimitReached("an expression has over a million nodes");
        if (node->type == Type(Scalar::I32) && node->op == Op::Const) return value(node->value);
        if (node->type == Type(Scalar::I32) && node->op == Op::Var) return value(node->name);
        array([&] {
            value(to_string(node->op));
            type(node->type);
            switch (node->op) {
                case Op::Const: cell(node->type.scalar, node->value); break;
                case Op::ReduceLanes: value(to_string(static_cast<Op>(node->value))); break;
                case Op::Var:
                case Op::Read:
                case Op::MaskedRead:
                case Op::Let: value(node->name); break;
                default: break;
            }
            for (const Expr& operand : node->args) expr(operand);
        });
    }

    void expr_at(std::string_view name, const Expr& node) {
        if (!node) return;
        key(name);
        expr(node);
    }

    void exprs_at(std::string_view name, const std::vector<Expr>& nodes) {
        key(name).list(nodes, [&](const Expr& node) { expr(node); });
    }

    void size(const Size& size) {
        key("name").value(size.name);
        if (size.bound) key("bound").value(*size.bound);
        key("values").list(size.values);
    }

    void tensor(const Tensor& tensor) {
        key("name").value(tensor.name);
        key("role").value(spellings::of(tensor.role, spellings::roles));
        key("type").value(to_string(tensor.type));
        exprs_at("shape", tensor.shape);
        if (tensor.range) key("range").list(std::array{tensor.range->low, tensor.range->high});
        if (!tensor.values) return;
        key("literals").object([&] {
            key("shape").list(tensor.values->shape);
            key("data");
            cells(tensor.type, tensor.values->cells);
        });
    }

    void iterator(const Iterator& iterator) {
        key("name").value(iterator.name);
        expr_at("extent", iterator.extent);
    }

    void stage(const Stage& stage) {
        key("name").value(stage.name);
        key("kind").value(spellings::of(stage.kind, spellings::stage_kinds));
        key("tensors").list(stage.tensors);
        objects("spatial", stage.spatial, &Encoder::iterator);
        objects("reduce", stage.reduce, &Encoder::iterator);
        exprs_at("index", stage.index);
        exprs_at("values", stage.values);
        expr_at("where", stage.where);
        expr_at("start", stage.start);
    }

    void option(const Option& option) {
        key("name").value(option.name);
        key("value").value(option.value);
    }

    void argument(std::monostate /*absent*/) {}
    void argument(std::int64_t integer) { value(integer); }
    void argument(double real) { value(real); }
    void argument(const std::string& word) { value(word); }
    void argument(const Number& number) {
        std::visit([&](auto held) { value(held); }, number);
    }
    template <typename Item>
    void argument(const std::vector<Item>& items) {
        list(items, [&](const Item& item) { argument(item); });
    }

    void step(const Step& step) {
        key("stage").value(step.stage);
        key("name").value(step.name());
        key("args").object([&] {
            for (std::size_t index = 0; index < step.args.size(); ++index) {
                if (std::holds_alternative<std::monostate>(step.args[index])) continue;
                key(step.spec->params[index].name);
                std::visit([&](const auto& held) { argument(held); }, step.args[index]);
            }
        });
    }

    void buffer(const Buffer& buffer) {
        key("name").value(buffer.name);
        key("type").value(to_string(buffer.type));
        key("shape").list(buffer.shape);
        key("data");
        cells(buffer.type, buffer.cells);
    }

    void run(const Run& run) {
        key("label").value(run.label);
        key("sizes").list(run.sizes);
        objects("inputs", run.inputs, &Encoder::buffer);
        objects("outputs", run.outputs, &Encoder::buffer);
    }

    void members(const For& loop) {
        key("for").value(loop.variable);
        expr_at("min", loop.min);
        expr_at("extent", loop.extent);
        if (loop.kind != LoopKind::Serial) key("kind").value(spellings::of(loop.kind, spellings::loop_kinds));
        objects("body", loop.body, &Encoder::statement);
    }

    void members(const IfThen& branch) {
        expr_at("if", branch.condition);
        objects("then", branch.then_body, &Encoder::statement);
        if (!branch.else_body.empty()) objects("else", branch.else_body, &Encoder::statement);
    }

    void members(const Let& let) {
        key("let").value(let.variable);
        expr_at("value", let.value);
    }

    void members(const Allocate& allocate) {
        key("allocate").value(allocate.buffer);
        key("type").value(to_string(allocate.type));
        exprs_at("shape", allocate.shape);
    }

    void members(const Store& store) {
        key("store").value(store.buffer);
        exprs_at("at", store.indices);
        expr_at("value", store.value);
        expr_at("mask", store.mask);
        if (store.atomic) key("atomic").boolean(true);
    }

    void members(const Assert& check) {
        expr_at("assert", check.condition);
        key("verdict").value(to_string(check.verdict));
        refusal({check.step, check.rule, check.message});
    }

    void statement(const Statement& statement) {
        std::visit([&](const auto& held) { members(held); }, static_cast<const Statement::variant&>(statement));
    }

    void kernel(const std::optional<Kernel>& kernel) {
        if (!kernel) return;
        key("kernel").object([&] {
            key("undefined_overflow_bits").value(kernel->undefined_overflow_bits);
            objects("body", kernel->body, &Encoder::statement);
        });
    }

    void refusal(const Refusal& refusal) {
        if (refusal.step != Refusal::whole_schedule) key("step").value(refusal.step);
        text_if_any("rule", refusal.rule);
        text_if_any("message", refusal.message);
    }

    void result(const NativeResult& result) {
        key("verdict").value(to_string(result.verdict));
        text_if_any("rule", result.rule);
        text_if_any("message", result.message);
        key("outputs").list(result.outputs, [&](const Buffer& output) { cells(output.type, output.cells); });
    }

    void snapshot(const Snapshot& snapshot) {
        key("pass").value(snapshot.pass);
        key("text").value(snapshot.text);
        kernel(snapshot.kernel);
    }
};

template <typename Message>
std::string encode(const Message& message, void (Encoder::*members)(const Message&)) {
    Encoder encoder;
    encoder.object([&] { (encoder.*members)(message); });
    return encoder.take();
}

}  // namespace

std::string encode_greeting(const Greeting& greeting) { return encode(greeting, &Encoder::greeting); }
std::string encode_request(const Request& request) { return encode(request, &Encoder::request); }

std::string encode_reply(const Reply& reply) {
    try {
        return encode(reply, &Encoder::reply);
    } catch (const LimitReached& limit) {
        Reply smaller{.status = reply.results.empty() ? reply.status : Verdict::Inconclusive,
                      .message = fmt::format("the reply is too large: {}", limit.what()),
                      .refusals = reply.refusals};
        for (const Snapshot& snapshot : reply.snapshots) smaller.snapshots.push_back({snapshot.pass, snapshot.text});
        return encode(smaller, &Encoder::reply);
    }
}

std::string encode_failure(std::string_view cause) {
    JsonWriter writer;
    writer.object([&] { writer.key("error").value(cause); });
    return writer.take();
}

}  // namespace loopsmith
