#include "oracles/tvm/installation.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "oracles/worker/process.h"

namespace loopsmith::tvm {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

fs::path cache_folder() {
    const std::string chosen = environment("XDG_CACHE_HOME");
    return (chosen.empty() ? fs::path(environment("HOME")) / ".cache" : fs::path(chosen)) / "loopsmith";
}

// Changes whenever one of the files does.
json stamps_of(const json& files) {
    json stamps = json::array();
    for (const json& file : files) {
        std::error_code missing;
        stamps.push_back(fs::last_write_time(file.get<std::string>(), missing).time_since_epoch().count());
    }
    return stamps;
}

json run_probe(const fs::path& python, const fs::path& probe) {
    Launch launch{{python, probe}};
    launch.command.insert(launch.command.end(), std::begin(pipeline_switches), std::end(pipeline_switches));
    const ProcessResult result = run_process(launch);
    const std::string& output = result.output;
    json description = json::parse(output.substr(output.rfind('\n', output.size() - 2) + 1), nullptr, false);
    if (!result.succeeded() || !description.contains("sources")) {
        throw UserError(fmt::format("{} cannot import a TVM from 0.25 on. It {}:\n{}", python.string(),
                                    result.summary(), result.error_tail));
    }
    return description;
}

// Importing TVM takes Python fifty times as long as loading its libraries takes us, and a campaign starts many
// workers. So the answer is kept until one of the files behind it changes.
json describe(const fs::path& python) {
    const fs::path probe = beside_worker("tvm_probe.py");
    const std::string key = fmt::format("{}\n{}\n{}\n{}", python.string(), probe.string(), environment("PYTHONPATH"),
                                        environment("TVM_LIBRARY_PATH"));
    const fs::path kept = cache_folder() / "tvm-probes" / fmt::format("{:x}.json", std::hash<std::string>()(key));
    json description = json::parse(std::ifstream(kept), nullptr, false);
    if (description.contains("stamps") && description["stamps"] == stamps_of(description["sources"]))
        return description;

    description = run_probe(python, probe);
    description["stamps"] = stamps_of(description["sources"]);
    const fs::path draft = fmt::format("{}.{}", kept.string(), getpid());
    std::error_code read_only;  // then the next worker asks again
    fs::create_directories(kept.parent_path(), read_only);
    std::ofstream(draft) << description;
    fs::rename(draft, kept, read_only);
    return description;
}

Value value_of(const json& argument) {
    if (argument.is_boolean()) return argument.get<bool>();
    if (argument.is_number_integer()) return argument.get<std::int64_t>();
    if (argument.is_string()) return argument.get<std::string>();
    if (argument.is_null()) return {};
    throw UserError(fmt::format("this TVM's pipeline has a pass that takes {}", argument.dump()));
}

Pass make_pass(const json& recorded) {
    const auto constructor = recorded.at(0).get<std::string>();
    std::vector<Value> arguments;
    for (const json& argument : recorded.at(1)) arguments.push_back(value_of(argument));
    return {constructor.substr(constructor.rfind('.') + 1), call(constructor, arguments)};
}

}  // namespace

std::string python_for(const std::string& which) {
    const bool is_path = which.contains('/');
    fs::path python = is_path ? fs::path(which) : cache_folder() / ("tvm-" + which);
    if (!is_path || fs::is_directory(python)) python /= "bin/python";
    if (fs::exists(python)) return python;
    throw UserError(is_path ? fmt::format("there is no Python at {}", python.string())
                            : fmt::format("TVM {0} is not installed in {1}. `./run targets --target tvm@{0}` installs "
                                          "0.25 or 0.27, and tvm@PATH takes any Python that imports tvm",
                                          which, cache_folder().string()));
}

std::string beside_worker(std::string_view name) { return fs::read_symlink("/proc/self/exe").parent_path() / name; }

Installation load_installation(const std::string& which) {
    const json description = describe(python_for(which));
    const auto libraries = description.at("libraries").get<std::vector<std::string>>();
    load_libraries(libraries);
    Installation installation{description.at("version"), libraries.back()};
    for (const auto& [name, passes] : description.at("pipelines").items()) {
        for (const json& recorded : passes) installation.pipelines[name].push_back(make_pass(recorded));
    }
    return installation;
}

}  // namespace loopsmith::tvm
