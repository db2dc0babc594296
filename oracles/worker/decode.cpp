#include <fmt/format.h>

#include "ir/error.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/decode_ir.h"
#include "oracles/worker/spellings.h"

namespace loopsmith {
namespace {

Json parse_from_worker(std::string_view line) {
    const Json json = Json::parse(line);
    if (const std::optional<Json> error = json.find("error")) throw UserError(error->text());
    return json;
}

std::string known_step(Json json) {
    if (find_step(json.view()) == nullptr) json.fail("a step that `loopsmith steps` lists");
    return json.text();
}

std::string known_option(Json json) {
    if (find_option(json.view()) == nullptr) json.fail("an option that `loopsmith steps` lists");
    return json.text();
}

std::string known_tail(Json json) {
    const std::vector<std::string_view>& tails = find_step("split")->params.back().choices;
    return std::string(tails[decode_enum<std::size_t>(json, tails)]);
}

Scalar tensor_type(Json json) {
    const Scalar type = decode_scalar(json);
    if (std::ranges::count(tensor_types(), type) == 0) json.fail("a type that a tensor can have");
    return type;
}

Capabilities decode_capabilities(Json json) {
    Capabilities can;
    can.steps = json["steps"].list(known_step);
    can.tails = json.find("tails") ? json["tails"].list(known_tail) : std::vector<std::string>{"guard"};
    can.options = json.list_at("options", known_option);
    can.types = json["types"].list(tensor_type);
    if (can.types.empty()) json["types"].fail("at least one type");
    can.run_time_sizes = json.flag_at("run_time_sizes");
    can.size_factors = json.flag_at("size_factors");
    can.folds = json.flag_at("folds");
    can.updates = json.flag_at("updates");
    can.tuples = json.flag_at("tuples");
    can.empty_extents = json.flag_at("empty_extents");
    can.lifts = json.flag_at("lifts");
    if (const auto placement = json.find("placement")) {
        can.placement = decode_enum<Placement>(*placement, spellings::placements);
    }
    can.family = json["name"].text();
    return can;
}

Size decode_size(Json json) {
    return {json["name"].text(), json.find("bound").transform(&Json::integer), json["values"].list(&Json::integer)};
}

Tensor decode_tensor(Json json) {
    Tensor tensor{json["name"].text(), decode_enum<Role>(json["role"], spellings::roles), tensor_type(json["type"]),
                  json["shape"].list(decode_expr)};
    if (const auto range = json.find("range")) {
        const std::vector<std::int64_t> ends = range->list(&Json::integer);
        if (ends.size() != 2) range->fail("two integers");
        tensor.range = ValueRange{ends[0], ends[1]};
    }
    if (const auto literals = json.find("literals")) {
        tensor.values = {(*literals)["shape"].list(&Json::integer), decode_cells((*literals)["data"], tensor.type)};
    }
    return tensor;
}

Iterator decode_iterator(Json json) { return {json["name"].text(), decode_expr(json["extent"])}; }

Stage decode_stage(Json json) {
    return {.name = json["name"].text(),
            .kind = decode_enum<StageKind>(json["kind"], spellings::stage_kinds),
            .tensors = json["tensors"].list(&Json::text),
            .spatial = json["spatial"].list(decode_iterator),
            .reduce = json["reduce"].list(decode_iterator),
            .index = json["index"].list(decode_expr),
            .values = json["values"].list(decode_expr),
            .where = decode_optional_expr(json, "where"),
            .start = decode_optional_expr(json, "start")};
}

Number decode_number(Json json) { return json.is_integer() ? Number(json.integer()) : Number(json.real()); }

Arg decode_argument(Json json, ParamKind kind) {
    switch (kind) {
        case ParamKind::Loops:
        case ParamKind::LoopArgs: return json.list(&Json::text);
        case ParamKind::Integers: return json.list(&Json::integer);
        case ParamKind::Values: return json.list(decode_number);
        case ParamKind::Value: return std::visit([](auto number) { return Arg(number); }, decode_number(json));
        default: return json.is_text() ? Arg(json.text()) : Arg(json.integer());
    }
}

Step decode_step(Json json) {
    Step step{json["stage"].text(), find_step(known_step(json["name"]))};
    for (const Param& param : step.spec->params) {
        const std::optional<Json> argument = json["args"].find(param.name);
        step.args.push_back(argument ? decode_argument(*argument, param.kind) : Arg());
    }
    return step;
}

Buffer decode_buffer(Json json) {
    const Scalar type = tensor_type(json["type"]);
    return {json["name"].text(), type, json["shape"].list(&Json::integer), decode_cells(json["data"], type)};
}

Run decode_run(Json json) {
    return {json["label"].text(), json["sizes"].list(&Json::integer), json["inputs"].list(decode_buffer),
            json["outputs"].list(decode_buffer)};
}

NativeResult decode_result(Json json, const Run& run) {
    NativeResult result{decode_verdict(json, "verdict", Verdict::Pass), json.text_at("rule"), json.text_at("message")};
    if (result.verdict == Verdict::WrongValue) json["verdict"].fail("the outputs, which Loopsmith judges itself");
    if (result.verdict != Verdict::Pass) return result;
    const std::vector<Json> outputs = json["outputs"].items();
    if (outputs.size() != run.outputs.size()) {
        json["outputs"].fail(fmt::format("one list for each of the {} outputs", run.outputs.size()));
    }
    for (const Buffer& like : run.outputs) {
        const Json data = outputs[result.outputs.size()];
        result.outputs.push_back({like.name, like.type, like.shape, decode_cells(data, like.type)});
        if (result.outputs.back().cells.size() != like.cells.size()) {
            data.fail(fmt::format("a flat list of the {} elements of {}", like.cells.size(), like.name));
        }
    }
    return result;
}

// A worker may stop at the first run that fails.
std::vector<NativeResult> decode_results(Json json, const std::vector<Run>& runs) {
    const std::vector<Json> items = json.items();
    std::vector<NativeResult> results;
    for (std::size_t index = 0; index < std::min(items.size(), runs.size()); ++index) {
        results.push_back(decode_result(items[index], runs[index]));
    }
    const bool stopped = !results.empty() && results.back().verdict != Verdict::Pass;
    if (items.size() > runs.size() || (items.size() < runs.size() && !stopped)) {
        json.fail(fmt::format("one result for each of the {} runs", runs.size()));
    }
    if (stopped) results.resize(runs.size(), NativeResult(results.back()));
    return results;
}

}  // namespace

Greeting decode_greeting(std::string_view line) {
    const Json json = parse_from_worker(line);
    if (const std::int64_t version = json["protocol"].integer(); version != protocol_version) {
        throw UserError(fmt::format("it speaks version {} of the protocol, and this Loopsmith speaks version {}",
                                    version, protocol_version));
    }
    Greeting greeting{.info = {.family = json["name"].text(),
                               .version = json.text_at("version"),
                               .library = json.text_at("library"),
                               .capabilities = decode_capabilities(json)},
                      .traces = json.flag_at("traces"),
                      .exports = json.flag_at("exports"),
                      .isolates = json.flag_at("isolates")};
    const std::string& name = greeting.info.family;
    const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) || !std::ranges::all_of(name, in_name)) {
        json["name"].fail("a name of letters, digits and _, as `expect` lines will use it");
    }
    const auto limit = [](const Json& seconds) {
        const bool in_range = seconds.real() > 0 && seconds.real() <= 3600;
        if (!in_range) seconds.fail("over 0 and at most 3600");
        return seconds.real();
    };
    greeting.seconds = json.find("seconds").transform(limit).value_or(greeting.seconds);
    greeting.lift_seconds = json.find("lift_seconds").transform(limit);
    return greeting;
}

Request decode_request(std::string_view line) {
    const Json json = Json::parse(line);
    const auto decode_option = [](Json option) { return Option{option["name"].text(), option["value"].text()}; };
    return {.task = decode_enum<Task>(json["task"], spellings::tasks),
            .subject = {.program = {json["sizes"].list(decode_size), json["tensors"].list(decode_tensor),
                                    json["stages"].list(decode_stage)},
                        .options = json["options"].list(decode_option),
                        .steps = json["steps"].list(decode_step)},
            .runs = json["runs"].list(decode_run),
            .waived = json["waived"].list(&Json::text),
            .confirms = json.flag_at("confirms")};
}

Reply decode_reply(std::string_view line, const Request& request) {
    const Json json = parse_from_worker(line);
    const std::size_t steps = request.subject.steps.size();
    const auto kernel_in = [&](Json object) {
        return object.find("kernel").transform([&](Json kernel) { return decode_kernel(kernel, steps); });
    };
    const auto decode_snapshot = [&](Json item) {
        return Snapshot{item["pass"].text(), item.text_at("text"), kernel_in(item)};
    };
    Reply reply{.status = decode_verdict(json, "status", Verdict::Pass),
                .message = json.text_at("message"),
                .signature = json.text_at("signature"),
                .refusals = json.list_at("refusals", [&](Json item) { return decode_refusal(item, steps); }),
                .kernel = kernel_in(json),
                .snapshots = json.list_at("snapshots", decode_snapshot),
                .source = json.text_at("source")};
    if (is_silent(reply.status)) json["status"].fail("pass, refused, unsupported, inconclusive, invalid-ir or crash");
    if (request.task == Task::Native && reply.status == Verdict::Pass) {
        reply.results = decode_results(json["results"], request.runs);
    }
    return reply;
}

}  // namespace loopsmith
