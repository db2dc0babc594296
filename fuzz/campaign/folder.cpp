#include "fuzz/campaign/folder.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "fuzz/campaign/record_json.h"
#include "ir/error.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

constexpr std::size_t most_suspects = 100;

std::string record_path(const std::string& folder) { return folder + "/campaign.json"; }
// For findings on their way in or out, which must not be seen half made.
std::string scratch_path(const std::string& folder) { return folder + "/.scratch"; }

std::string lock_path(const std::string& folder) {
    make_folder(folder);
    return folder + "/.lock";
}

Record load_all(const std::string& path) {
    Record record = read_record(record_path(path));
    record.folder = path;
    for (const std::string& name : names_in(path + "/findings")) {
        const std::string file = fmt::format("{}/findings/{}/finding.json", path, name);
        if (!path_exists(file)) continue;
        record.findings.push_back(read_finding(file));
        // IDs become paths, so they come from the folder and not from a file that anyone may have edited.
        record.findings.back().id = name;
    }
    return record;
}

}  // namespace

Folder::Folder(std::string path, PageWriter page)
    : path_(std::move(path)), page_(std::move(page)), lock_(lock_path(path_)) {
    if (!lock_.acquire()) {
        throw UserError(fmt::format("another campaign is using {}: give each one its own --out", path_));
    }
    remove_path(scratch_path(path_));
    make_folder(path_ + "/findings");
}

std::optional<Record> Folder::earlier() const {
    if (!path_exists(record_path(path_))) return std::nullopt;
    return load_all(path_);
}

void Folder::save(const Record& record) const { write_atomically(record_path(path_), record_json(record)); }

std::string Folder::folder_of(const Finding& finding) const { return Record{.folder = path_}.finding_folder(finding); }

void Folder::write_files(const std::string& folder, const Finding& finding) const {
    const Example& example = finding.example;
    write_atomically(folder + "/reduced.case", example.text, Durability::SurvivesPowerCut);
    write_atomically(folder + "/finding.json", finding_json(finding), Durability::SurvivesPowerCut);
    write_atomically(folder + "/README.md", page_(finding, folder_of(finding)));
    if (!example.original.empty()) write_atomically(folder + "/original.case", example.original);
    if (!example.reproducer.empty())
        write_atomically(folder + "/" + reproducer_name(finding.build), example.reproducer);
    if (finding.variants.empty()) remove_path(folder + "/variants");
    for (std::size_t index = 0; index < finding.variants.size(); ++index) {
        write_atomically(fmt::format("{}/variants/{}.case", folder, index + 1), finding.variants[index]);
    }
}

void Folder::save(const Finding& finding) const {
    const std::string folder = folder_of(finding);
    if (path_exists(folder)) return write_files(folder, finding);
    const std::string staged = scratch_path(path_) + "/" + finding.id;
    write_files(staged, finding);
    move_path(staged, folder);
}

void Folder::save_count(const Finding& finding) const {
    write_atomically(folder_of(finding) + "/finding.json", finding_json(finding));
}

void Folder::remove(const Finding& finding) const {
    const std::string staged = scratch_path(path_) + "/" + finding.id;
    make_folder(scratch_path(path_));
    move_path(folder_of(finding), staged);
    remove_path(staged);
}

std::string Folder::save_pending(const Build& build, const std::string& text) const {
    std::string file = fmt::format("{}/{}.case", pending_folder(path_, build), digest(text));
    write_atomically(file, text);
    return file;
}

std::vector<std::string> Folder::pending(const Build& build) const {
    const std::string folder = pending_folder(path_, build);
    std::vector<std::string> files = names_in(folder);
    for (std::string& file : files) file.insert(0, folder + "/");
    return files;
}

void Folder::save_suspect(std::string_view subfolder, const Build& build, const Case& subject, std::string_view why) {
    const std::string folder = fmt::format("{}/{}/{}", path_, subfolder, build.slug());
    const std::scoped_lock lock(mutex_);
    if (!suspects_.contains(folder)) suspects_[folder] = names_in(folder).size();
    if (suspects_[folder]++ >= most_suspects) return;
    const std::string text = to_string(subject);
    const std::string comment = absl::StrReplaceAll(std::string(why), {{"\n", "\n# "}, {"\r", ""}});
    write_atomically(fmt::format("{}/{}.case", folder, digest(text)), fmt::format("# {}\n{}", comment, text));
}

Record load_campaign(const std::string& path) {
    if (!path_exists(record_path(path))) {
        throw UserError(fmt::format("{} is not a campaign's folder: it has no campaign.json", path));
    }
    Record record = load_all(path);
    std::erase_if(record.findings, [](const Finding& finding) { return finding.fixed; });
    record.sort_findings();
    return record;
}

std::string pending_folder(const std::string& campaign, const Build& build) {
    return campaign + "/pending/" + build.slug();
}

std::string reproducer_name(const Build& build) {
    const std::map<std::string, std::string> extensions = {
        {"engine", "c"}, {"openmp", "c"}, {"halide", "cpp"}, {"tvm", "py"}, {"mlir", "mlir"}};
    const auto found = extensions.find(build.family);
    return "reproducer." + (found == extensions.end() ? "txt" : found->second);
}

}  // namespace loopsmith
