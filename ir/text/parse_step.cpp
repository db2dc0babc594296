#include <fmt/format.h>

#include "ir/names.h"
#include "ir/print.h"
#include "ir/text/parse_lines.h"

namespace loopsmith {
namespace {

template <typename Item>
std::vector<Item> parse_list(Tokens& tokens, const auto& parse_item) {
    std::vector<Item> items;
    tokens.expect("[");
    tokens.list_until("]", [&] { items.push_back(parse_item()); });
    return items;
}

std::string parse_word(Tokens& tokens, const Param& param) {
    std::string word = tokens.word("a word");
    if (!param.choices.empty() && !has_item(param.choices, word)) {
        tokens.fail(fmt::format("`{}` must be one of {}, not `{}`", param.name, fmt::join(param.choices, ", "), word));
    }
    return word;
}

Arg parse_arg(Tokens& tokens, const Param& param) {
    const auto name = [&] { return tokens.name(fmt::format("a name for `{}`", param.name)); };
    switch (param.kind) {
        case ParamKind::Level: return tokens.accept("root") ? "root" : name();
        case ParamKind::Word: return parse_word(tokens, param);
        case ParamKind::Integer: return tokens.integer();
        case ParamKind::Factor: return tokens.peek().kind == TokenKind::Name ? Arg(name()) : Arg(tokens.integer());
        case ParamKind::Value: return std::visit([](auto number) { return Arg(number); }, tokens.number());
        case ParamKind::Loops: return parse_list<std::string>(tokens, name);
        case ParamKind::LoopArgs: return std::vector{name()};
        case ParamKind::Integers: return parse_list<std::int64_t>(tokens, [&] { return tokens.integer(); });
        case ParamKind::Values: return parse_list<Number>(tokens, [&] { return tokens.number(); });
        default: return name();
    }
}

// Takes `name=`, if that comes next.
std::string parse_keyword(Tokens& tokens) {
    if (tokens.peek().kind != TokenKind::Name) return {};
    Tokens ahead = tokens;
    std::string keyword = ahead.word("a parameter");
    if (!ahead.accept("=")) return {};
    tokens = ahead;
    return keyword;
}

// What is wrong with the number of arguments, or nothing.
std::string missing_argument(const Step& step) {
    const std::vector<Param>& params = step.spec->params;
    for (std::size_t position = 0; position < params.size(); ++position) {
        const Param& param = params[position];
        bool needed = !param.optional;
        if (param.kind == ParamKind::OtherLoop && position > 0 && params[position - 1].kind == ParamKind::Level) {
            const std::string level = step.word(params[position - 1].name);
            needed = !level.empty() && level != "root";
            if (!needed && step.has(param.name)) return "`root` has no loops";
        }
        if (needed && !step.has(param.name)) return fmt::format("the argument `{}` is missing", param.name);
    }
    return {};
}

}  // namespace

Step parse_step(Tokens& tokens) {
    const SourceLine line{tokens.peek().line};
    std::string stage = tokens.name("a stage");
    tokens.expect(".");
    const std::string name = tokens.word("a step");
    if (find_step(name) == nullptr)
        tokens.fail(fmt::format("there is no step `{}`; `loopsmith steps` lists them", name));
    Step step = make_step(std::move(stage), name);
    step.line = line;

    const std::vector<Param>& params = step.spec->params;
    const auto fail = [&](const std::string& cause) {
        tokens.fail(fmt::format("{}; the step is {}", cause, signature(*step.spec)));
    };
    std::size_t positional = 0;
    tokens.expect("(");
    tokens.list_until(")", [&] {
        const std::string keyword = parse_keyword(tokens);
        const Param* param = find_named(params, keyword);
        if (keyword.empty() && positional < params.size()) param = &params[positional];
        if (param == nullptr) fail(keyword.empty() ? "too many arguments" : "there is no argument `" + keyword + "`");
        Arg& arg = step.arg(param->name);
        if (param->kind == ParamKind::LoopArgs && step.has(param->name)) {
            std::get<std::vector<std::string>>(arg).push_back(tokens.name("a loop"));
            return;
        }
        if (step.has(param->name)) fail(fmt::format("`{}` is given twice", param->name));
        arg = parse_arg(tokens, *param);
        if (keyword.empty() && param->kind != ParamKind::LoopArgs) ++positional;
    });
    if (const std::string cause = missing_argument(step); !cause.empty()) fail(cause);
    return step;
}

}  // namespace loopsmith
