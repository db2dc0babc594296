#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "ir/error.h"
#include "ir/limits.h"
#include "ir/names.h"
#include "ir/parse.h"
#include "ir/text/parse_expr.h"
#include "ir/text/parse_lines.h"
#include "ir/validate.h"

namespace loopsmith {
namespace {

class CaseParser {
public:
    explicit CaseParser(std::string_view text) : tokens_(text) {}

    Case parse() {
        while (tokens_.peek().kind != TokenKind::FileEnd) {
            if (!tokens_.at_line_end()) parse_line();
            if (!tokens_.at_line_end()) tokens_.fail_expecting("the end of the line");
            tokens_.take();
        }
        try {
            validate(program_);
        } catch (const UserError& error) {
            throw UserError(error.what(), std::max(error.line(), 1));
        }
        for (const ValueExpectation& expected : case_.expected_values) {
            try {
                validate_literals(program_, *program_.find_tensor(expected.tensor), expected.values);
            } catch (const UserError& error) {
                throw UserError(error.what(), expected.line.number);
            }
        }
        return std::move(case_);
    }

private:
    // What follows the first word tells a keyword from a tensor with the same name.
    void parse_line() {
        line_ = {tokens_.peek().line};
        const Tokens second = tokens_.after_next();
        if (second.at(".")) return add_step();
        if (!second.at("[")) {
            if (tokens_.accept("size")) return parse_size();
            if (tokens_.accept("input")) return parse_tensor(Role::Input);
            if (tokens_.accept("temp")) return parse_tensor(Role::Temp);
            if (tokens_.accept("output")) return parse_tensor(Role::Output);
            if (tokens_.accept("option")) return parse_option();
            if (tokens_.accept("expect")) return parse_expectation();
            if (tokens_.accept("schedule")) {
                in_schedule_ = true;
                return tokens_.expect(":");
            }
            if (!tokens_.at("update")) tokens_.fail_expecting("a declaration, a stage, a step or an expectation");
        }
        count_declaration();
        program_.stages.push_back(parse_stage(tokens_, program_));
    }

    void count_declaration() {
        if (++declarations_ <= limits::declarations) return;
        tokens_.fail(fmt::format("a case has at most {} sizes, tensors and stages", limits::declarations));
    }

    void add_step() {
        if (!in_schedule_) tokens_.fail("steps come after a `schedule:` line");
        if (case_.steps.size() == limits::steps)
            tokens_.fail(fmt::format("a case has at most {} steps", limits::steps));
        case_.steps.push_back(parse_step(tokens_));
    }

    void parse_size() {
        count_declaration();
        Size size{.name = tokens_.name("the name of a size"), .line = line_};
        if (tokens_.accept("<=")) size.bound = tokens_.integer();
        tokens_.expect("=");
        do {
            size.values.push_back(tokens_.integer());
        } while (tokens_.accept(","));
        program_.sizes.push_back(std::move(size));
    }

    void parse_tensor(Role role) {
        count_declaration();
        Tensor tensor{.name = tokens_.name("the name of a tensor"), .role = role, .line = line_};
        if (program_.find_tensor(tensor.name) != nullptr) tokens_.fail("`" + tensor.name + "` is declared twice");
        tokens_.expect(":");
        const auto type = scalar_named(tokens_.peek().text);
        if (!type || !has_item(tensor_types(), *type))
            tokens_.fail_expecting("a type (i8 i16 i32 i64 u8 u16 u32 f32 f64)");
        tensor.type = *type;
        tokens_.take();
        tensor.shape = parse_indices(tokens_, program_);
        if (tokens_.accept("in")) {
            const std::int64_t low = tokens_.integer();
            tokens_.expect("..");
            tensor.range = {low, tokens_.integer()};
        } else if (tokens_.accept("=")) {
            tensor.values = parse_literals(tensor.type);
        }
        program_.tensors.push_back(std::move(tensor));
    }

    Literals parse_literals(Scalar type) {
        Literals values;
        values.shape = parse_rows(type, values.cells);
        return values;
    }

    // Returns the shape of what it read.
    std::vector<std::int64_t> parse_rows(Scalar type, std::vector<Cell>& cells) {
        if (!tokens_.accept("[")) {
            const auto cell = number_as(tokens_.number(), type);
            if (!cell) tokens_.fail(fmt::format("value number {} does not fit {}", cells.size() + 1, to_string(type)));
            cells.push_back(*cell);
            return {};
        }
        std::int64_t rows = 0;
        std::vector<std::int64_t> shape;
        tokens_.list_until("]", [&] {
            std::vector<std::int64_t> row = parse_rows(type, cells);
            if (rows++ > 0 && row != shape) tokens_.fail("the rows differ in length");
            shape = std::move(row);
        });
        shape.insert(shape.begin(), rows);
        return shape;
    }

    void parse_option() {
        Option option{.name = tokens_.word("the name of an option")};
        const OptionSpec* spec = find_option(option.name);
        if (spec == nullptr) tokens_.fail("there is no option `" + option.name + "`");
        if (find_named(case_.options, option.name) != nullptr) tokens_.fail("`" + option.name + "` is set twice");
        tokens_.expect("=");
        option.value = tokens_.word("a value");
        if (!has_item(spec->choices, option.value)) {
            tokens_.fail(fmt::format("`{}` must be one of {}", option.name, fmt::join(spec->choices, ", ")));
        }
        case_.options.push_back(std::move(option));
    }

    void parse_expectation() {
        std::string subject = tokens_.word("a target or an output");
        if (tokens_.accept("=")) {
            const Tensor* tensor = program_.find_tensor(subject);
            if (tensor == nullptr || tensor->role != Role::Output) tokens_.fail("`" + subject + "` is not an output");
            case_.expected_values.push_back({std::move(subject), parse_literals(tensor->type), line_});
            return;
        }
        VerdictExpectation expected{.target = std::move(subject), .line = line_};
        if (tokens_.accept("@") || !tokens_.at(":")) expected.version = tokens_.word("`:`, `=` or a version");
        tokens_.expect(":");
        const std::string verdict = tokens_.word("a verdict");
        expected.verdict = verdict_named(verdict);
        if (!expected.verdict && verdict != "finding") {
            tokens_.fail(fmt::format("`{}` is not a verdict such as pass, refused, wrong-value or finding", verdict));
        }
        if (expected.verdict == Verdict::Refused && !tokens_.at_line_end()) expected.rule = tokens_.word("a rule");
        case_.expected_verdicts.push_back(std::move(expected));
    }

    Tokens tokens_;
    Case case_;
    Program& program_ = case_.program;
    SourceLine line_;
    int declarations_ = 0;
    bool in_schedule_ = false;
};

// Reads in pieces, because a pipe has no size to check first.
std::string read_text(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    std::string text;
    std::array<char, 1 << 16> piece;
    while (file && std::ssize(text) <= limits::file_bytes) {
        file.read(piece.data(), piece.size());
        text.append(piece.data(), file.gcount());
    }
    if (std::ssize(text) > limits::file_bytes) {
        throw UserError(fmt::format("a case file has at most {} MiB", limits::file_bytes >> 20));
    }
    if (!file.eof()) throw UserError(fmt::format("cannot read the file: {}", std::strerror(errno)));
    return text;
}

}  // namespace

Case parse_case(std::string_view text) { return CaseParser(text).parse(); }

Case load_case(const std::string& path) {
    try {
        return parse_case(read_text(path));
    } catch (const UserError& error) {
        throw error.in_file(path);
    }
}

}  // namespace loopsmith
