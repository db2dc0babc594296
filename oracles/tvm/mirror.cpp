#include "oracles/tvm/mirror.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "ir/error.h"
#include "ir/parse.h"
#include "oracles/tvm/errors.h"
#include "oracles/tvm/expressions.h"
#include "oracles/tvm/installation.h"
#include "oracles/tvm/nodes.h"
#include "oracles/tvm/steps.h"

namespace loopsmith::tvm {
namespace {

using nlohmann::json;

std::string key_of(const Value& object) { return fmt::format("{}", object.identity()); }

json extent_of(const Value& expr) {
    const auto extent = constant_of(expr);
    return extent ? json(*extent) : json();
}

json regions_of(const Value& block, const char* side) {
    json regions = json::array();
    for (const Value& region : block[side].items()) {
        const Value buffer = buffer_of(region);
        json shape = json::array();
        for (const Value& extent : layout_of(buffer)["shape"].items()) shape.push_back(extent_of(extent));
        json axes = json::array();
        for (int axis = 0; const Value& iterator : block["iter_vars"].items()) {
            if (is_indexed_by(region, iterator["var"])) axes.push_back(axis);
            ++axis;
        }
        regions.push_back({{"key", key_of(buffer)}, {"hint", buffer["name"].text()}, {"shape", shape}, {"axes", axes}});
    }
    return regions;
}

void list_blocks(const Value& statement, const std::string& parent, json loops, json& blocks) {
    if (statement.kind() == "For") {
        loops.push_back({{"key", key_of(statement["loop_var"])}, {"extent", extent_of(statement["extent"])}});
    }
    const bool is_block = statement.kind() == "SBlock";
    if (is_block) {
        json extents = json::array();
        for (const Value& each : statement["iter_vars"].items()) extents.push_back(extent_of(each["dom"]["extent"]));
        blocks.push_back({{"key", key_of(statement)},
                          {"hint", statement["name_hint"].text()},
                          {"parent", parent},
                          {"loops", std::exchange(loops, json::array())},
                          {"extents", extents},
                          {"reads", regions_of(statement, "reads")},
                          {"writes", regions_of(statement, "writes")}});
    }
    for (const Value& child : children_of(statement)) {
        list_blocks(child, is_block ? key_of(statement) : parent, loops, blocks);
    }
}

class Mirror {
public:
    Mirror(Case subject, BlockNames blocks)
        : subject_(std::move(subject)),
          function_(build_function(subject_, std::move(blocks))),
          outline_(subject_.program, Placement::ResetsLoops),
          names_(outline_, function_, schedule_) {
        schedule_.start(function_.prim_func, Schedule::Checks::None);
    }

    // `next` has the same program, the options so far, and the steps to add.
    json apply(Case next, const TargetInfo& info) {
        json reply = json::object();
        try {
            const Request request{.subject = std::move(next)};
            for (const Refusal& refusal : apply_more_steps(request, info, schedule_, outline_, names_)) {
                reply["rule"] = refusal.rule;
                reply["message"] = refusal.message;
            }
        } catch (const Error& error) {
            Reply failure;
            report(error, schedule_.last_method(), failure);
            return {{"failure", failure.message}};
        }
        list_blocks(main_of(schedule_.module())["body"], "", json::array(), reply["blocks"]);
        list_names(reply["names"]);
        return reply;
    }

private:
    // By the key of a block, a buffer or a loop: its stage, its tensor, or each stage and name that it answers to.
    void list_names(json& known) const {
        for (const OutlineTensor& tensor : outline_.tensors()) known[key_of(names_.buffer(tensor.name))] = tensor.name;
        for (const OutlineStage& stage : outline_.stages()) {
            // A look-up can settle a name. A replay makes none of these, and must come to the same names.
            Names names = names_;
            try {
                known[key_of(names.node(stage.name))] = stage.name;
                for (const OutlineLoop& loop : stage.loops) {
                    const Value variable = names.loop_variable(stage.name, loop.name);
                    if (!variable.is_none()) known[key_of(variable)].push_back(json::array({stage.name, loop.name}));
                }
            } catch (const Skip&) {
                continue;
            }
        }
    }

    Case subject_;
    Function function_;
    Schedule schedule_;
    Outline outline_;
    Names names_;
};

void send(const json& reply) { std::cout << reply.dump(-1, ' ', false, json::error_handler_t::replace) << std::endl; }

}  // namespace

int become_reader(const std::string& which) {
    // -I keeps the current folder off the path, where the report itself could be taken for a module.
    constexpr const char* start = "import sys; sys.path.insert(0, sys.argv[1]); import tvm_reader.main as m; m.main()";
    try {
        const std::string python = python_for(which);
        execl(python.c_str(), python.c_str(), "-I", "-S", "-c", start, beside_worker("").c_str(),
              std::filesystem::read_symlink("/proc/self/exe").c_str(), which.c_str(), mirror_flag, nullptr);
        throw UserError(fmt::format("cannot start {}: {}", python, std::strerror(errno)));
    } catch (const UserError& error) {
        send({{"error", error.what()}});
        return 0;
    }
}

int serve_mirror(FunctionRef<TargetInfo()> load) {
    try {
        const TargetInfo info = load();
        std::optional<Mirror> mirror;
        for (std::string line; std::getline(std::cin, line);) {
            const json request = json::parse(line);
            Case next = parse_case(request.at("case").get<std::string>());
            if (!mirror) mirror.emplace(next, request.at("blocks").get<BlockNames>());
            send(mirror->apply(std::move(next), info));
        }
    } catch (const UserError& error) {
        send({{"error", error.what()}, {"line", error.line()}});
    } catch (const Error& error) {
        send({{"failure", error.what()}});
    } catch (const Unstatable& cause) {
        send({{"error", cause.what()}, {"line", 1}});
    } catch (const std::exception& error) {
        send({{"error", error.what()}, {"line", 0}});
    }
    return 0;
}

}  // namespace loopsmith::tvm
