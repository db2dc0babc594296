#include "reports/campaign_junit.h"

#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/wording.h"

namespace loopsmith {

std::string campaign_junit(const Record& record) {
    using enum JunitCase::Status;
    std::vector<JunitCase> cases;
    for (const TargetRecord& target : record.targets) {
        cases.push_back({target.build.target, "campaign", Passed, counted(target.tally.cases, "case"), "",
                         record.seconds / static_cast<double>(record.targets.size())});
    }
    for (const Finding& finding : record.findings) {
        cases.push_back({finding.build.target, finding.id, finding.known() ? Skipped : Failed, finding.title(),
                         finding_page(finding, record.finding_folder(finding))});
    }
    for (const std::string& problem : record.problems) cases.push_back({"loopsmith", problem, Error, problem});
    if (!record.error.empty()) cases.push_back({"loopsmith", "ran to its end", Error, record.error});
    return junit_xml(cases);
}

}  // namespace loopsmith
