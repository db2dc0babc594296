#include "oracles/registry.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "ir/error.h"
#include "oracles/engine/engine_target.h"
#include "oracles/openmp/openmp_target.h"
#include "oracles/target.h"
#include "oracles/worker/worker_target.h"

namespace loopsmith {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> adapters{"halide", "tvm", "mlir"};
constexpr std::string_view exec_prefix = "exec:";

// In the build folder, or in an installation.
std::optional<fs::path> find_worker(const std::string& file) {
    const fs::path home = fs::read_symlink("/proc/self/exe").parent_path();
    for (const fs::path& folder : {home / "workers", home.parent_path() / "libexec/loopsmith"}) {
        if (access((folder / file).c_str(), X_OK) == 0) return folder / file;
    }
    return std::nullopt;
}

bool is_release(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789.") != 0 && !text.starts_with('.') && !text.contains('/');
}

}  // namespace

// `run` derives the same file names.
Launch adapter_launch(const std::string& name) {
    const std::string family = name.substr(0, name.find('@'));
    std::string file = name;
    std::vector<std::string> arguments;
    if (name != family) {
        std::string release = name.substr(family.size() + 1);
        if (!is_release(release)) {
            std::error_code error;
            std::string key = fs::canonical(release, error);
            if (error) throw UserError(fmt::format("target {}: cannot read '{}': {}", name, release, error.message()));
            std::ranges::replace_if(key, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
            file = family + '@' + key;
            release = fs::absolute(release).lexically_normal();
        }
        arguments.push_back(release);
    }
    std::optional<fs::path> worker = find_worker(file);
    if (!worker && name != family) worker = find_worker(family + "@any");
    if (!worker) {
        const std::string own = find_worker(family + "@any") ? fmt::format(". Or name your own: {}@PATH", family) : "";
        throw UserError(fmt::format(
            "target {0} is not installed. In a checkout, `./run targets --target {0}` sets it up{1}", name, own));
    }
    arguments.insert(arguments.begin(), *worker);
    return {arguments};
}

std::unique_ptr<Target> open_target(const std::string& name, const TargetSettings& settings) {
    if (name == "engine") return open_engine(settings);
    if (name == "openmp") return open_openmp(settings);
    if (name.starts_with(exec_prefix) && name != exec_prefix) {
        return open_worker(name, {{"/bin/bash", "-c", name.substr(exec_prefix.size())}}, settings);
    }
    const std::string family = name.substr(0, name.find('@'));
    if (std::ranges::count(adapters, family) > 0) return open_worker(name, adapter_launch(name), settings);
    throw UserError(
        fmt::format("'{}' is not a target. There are engine, openmp, {}, each of the last with an optional "
                    "@RELEASE or @PATH, and exec:COMMAND",
                    name, fmt::join(adapters, ", ")));
}

std::vector<std::string> available_targets() {
    std::vector<std::string> names{"engine", "openmp"};
    for (const std::string_view family : adapters) {
        if (find_worker(std::string(family))) names.emplace_back(family);
    }
    return names;
}

}  // namespace loopsmith
