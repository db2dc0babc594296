#include "cli/campaign_output.h"
#include "fuzz/campaign/folder.h"

namespace loopsmith::cli {
namespace {

struct ReportOptions {
    std::string folder;
    std::string page;
    CampaignOutput output;
};

int report(const ReportOptions& options) {
    // Its findings were the campaign's news, and are not this command's.
    std::ignore = options.output.deliver(load_campaign(options.folder),
                                         options.page.empty() ? options.folder + "/report.html" : options.page);
    return exit_ok;
}

Flags flags_of(ReportOptions& options) {
    return options.output.flags({
        {"DIR", &options.folder, "A campaign's folder, which may be in use", {.required = true}},
        {"-o,--out", &options.page, "Where to write the page (default: DIR/report.html)", {.value_name = "FILE"}},
    });
}

const Command command = make_command<ReportOptions>("report", "Write a campaign's HTML page", report, flags_of);
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
