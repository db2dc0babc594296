#include "fuzz/campaign/merge.h"

#include "cli/campaign_output.h"
#include "reports/markdown.h"

namespace loopsmith::cli {
namespace {

struct MergeOptions {
    std::string out;
    std::vector<std::string> parts;
    CampaignOutput output;
};

int merge(const MergeOptions& options) {
    return options.output.deliver(merge_campaigns(options.out, options.parts, finding_page),
                                  options.out + "/report.html");
}

Flags flags_of(MergeOptions& options) {
    return options.output.flags({
        {"OUT", &options.out, "The folder to write", {.required = true}},
        {"DIR", &options.parts, "The shards' folders", {.required = true}},
    });
}

const Command command = make_command<MergeOptions>("merge", "Make one campaign of several shards", merge, flags_of);
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
