#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/record.h"

namespace loopsmith {

// The Markdown page of the finding that lies in this folder.
using PageWriter = std::function<std::string(const Finding&, const std::string& folder)>;

// A campaign's folder, for its one writer. It is whole at every moment. docs/campaigns.md gives the layout.
class Folder {
public:
    // Makes it if need be. Throws UserError if another campaign is using it.
    Folder(std::string path, PageWriter page);

    [[nodiscard]] const std::string& path() const { return path_; }
    // What earlier runs left, fixed findings included.
    [[nodiscard]] std::optional<Record> earlier() const;

    void save(const Record& record) const;
    void save(const Finding& finding) const;
    // For a saved finding of which only the count changed.
    void save_count(const Finding& finding) const;
    void remove(const Finding& finding) const;

    // Failures that wait to be examined. Saving one gives its path.
    [[nodiscard]] std::string save_pending(const Build& build, const std::string& text) const;
    [[nodiscard]] std::vector<std::string> pending(const Build& build) const;

    // Keeps a case that points at a fault of our own, unless that subfolder is full.
    void save_suspect(std::string_view subfolder, const Build& build, const Case& subject, std::string_view why);

private:
    [[nodiscard]] std::string folder_of(const Finding& finding) const;
    void write_files(const std::string& folder, const Finding& finding) const;

    std::string path_;
    PageWriter page_;
    FileLock lock_;
    std::mutex mutex_;
    std::map<std::string, std::size_t> suspects_;  // by subfolder and target
};

// What a folder holds, without the findings that are fixed. It may be in use. Throws UserError if it is no campaign's.
Record load_campaign(const std::string& path);

// Where the failures of one target wait, in a campaign's folder.
std::string pending_folder(const std::string& campaign, const Build& build);
// The file name of a finding's standalone reproducer.
std::string reproducer_name(const Build& build);

}  // namespace loopsmith
