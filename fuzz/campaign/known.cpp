#include "fuzz/campaign/known.h"

#include <fmt/format.h>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/record_json.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "oracles/reference.h"

namespace loopsmith {
namespace {

// Ends a cycle of links.
constexpr int deepest_folder = 16;

void collect_finding(const std::string& folder, std::vector<KnownCase>& known) {
    const Finding finding = read_finding(folder + "/finding.json");
    std::vector<std::string> files = {folder + "/reduced.case"};
    for (const std::string& name : names_in(folder + "/variants")) files.push_back(folder + "/variants/" + name);
    for (const std::string& file : files) known.push_back({file, load_valid_case(file), finding});
}

void collect(const std::string& folder, int depth, std::vector<KnownCase>& known) {
    if (path_exists(folder + "/finding.json")) return collect_finding(folder, known);
    if (path_exists(folder + "/campaign.json")) return collect(folder + "/findings", depth + 1, known);
    for (const std::string& name : names_in(folder)) {
        const std::string path = fmt::format("{}/{}", folder, name);
        if (is_folder(path)) {
            if (depth < deepest_folder) collect(path, depth + 1, known);
        } else if (name.ends_with(".case")) {
            known.push_back({path, load_valid_case(path)});
        }
    }
}

}  // namespace

std::vector<KnownCase> load_known(const std::vector<std::string>& paths) {
    std::vector<KnownCase> known;
    for (const std::string& path : paths) {
        if (!path_exists(path)) throw UserError(fmt::format("--known {}: there is no such folder or file", path));
        if (is_folder(path)) {
            collect(path, 0, known);
        } else {
            known.push_back({path, load_valid_case(path)});
        }
    }
    return known;
}

void require_valid(const Program& program) {
    try {
        evaluate(program, runs_of(program));
    } catch (const LimitReached&) {
        // Too large to tell: the targets will call it inconclusive.
        return;
    }
}

Case load_valid_case(const std::string& path) {
    Case subject = load_case(path);
    try {
        require_valid(subject.program);
    } catch (const UserError& error) {
        throw error.in_file(path);
    }
    return subject;
}

std::optional<std::string> rejection(const Program& program) {
    try {
        validate(program);
        require_valid(program);
        return std::nullopt;
    } catch (const UserError& error) {
        return error.what();
    }
}

}  // namespace loopsmith
