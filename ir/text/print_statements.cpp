#include <fmt/format.h>

#include "ir/print.h"
#include "ir/text/join.h"

namespace loopsmith {
namespace {

class StatementPrinter {
public:
    void print(const Body& body) {
        for (const Statement& statement : body) std::visit(*this, statement);
    }

    void operator()(const For& loop) {
        const std::string mark = loop.kind == LoopKind::Serial ? "" : std::string(to_string(loop.kind)) + " ";
        const std::string range = as_integer(loop.min) == 0
                                      ? "< " + to_string(loop.extent)
                                      : fmt::format("from {}, {} times", to_string(loop.min), to_string(loop.extent));
        nest(fmt::format("{}for {} {}:", mark, loop.variable, range), loop.body);
    }

    void operator()(const IfThen& branch) {
        nest("if " + to_string(branch.condition) + ":", branch.then_body);
        if (!branch.else_body.empty()) nest("else:", branch.else_body);
    }

    void operator()(const Let& let) { line(fmt::format("let {} = {}", let.variable, to_string(let.value))); }

    void operator()(const Allocate& allocate) {
        line(fmt::format("allocate {}: {}[{}]", allocate.buffer, to_string(allocate.type), join(allocate.shape)));
    }

    void operator()(const Store& store) {
        line(fmt::format("{}{}[{}] = {}{}", store.atomic ? "atomic " : "", store.buffer, join(store.indices),
                         to_string(store.value), store.mask ? " where " + to_string(store.mask) : ""));
    }

    void operator()(const Assert& check) {
        line(fmt::format("assert {}  # {}", to_string(check.condition),
                         check.rule.empty() ? check.message : check.rule));
    }

    std::string text;

private:
    void line(const std::string& content) { text.append(2 * depth_, ' ').append(content).push_back('\n'); }

    void nest(const std::string& header, const Body& body) {
        line(header);
        ++depth_;
        print(body);
        --depth_;
    }

    std::size_t depth_ = 0;
};

}  // namespace

std::string to_string(const Body& body) {
    StatementPrinter printer;
    printer.print(body);
    return std::move(printer.text);
}

}  // namespace loopsmith
