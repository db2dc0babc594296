#include "reports/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>

namespace loopsmith {
namespace {

// XML has no way to write most control characters, or bytes that are not UTF-8.
std::string xml_text(std::string text) {
    using nlohmann::json;
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, ' ');
    return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

void count(pugi::xml_node node, const char* name) { node.attribute(name) = node.attribute(name).as_int() + 1; }

pugi::xml_node add_group(pugi::xml_node parent, const char* tag, const std::string& name) {
    pugi::xml_node group = parent.append_child(tag);
    group.append_attribute("name") = name.c_str();
    for (const char* counter : {"tests", "failures", "errors", "skipped"}) group.append_attribute(counter) = 0;
    return group;
}

}  // namespace

std::string junit_xml(std::span<const JunitCase> cases) {
    using enum JunitCase::Status;
    pugi::xml_document document;
    const pugi::xml_node root = add_group(document, "testsuites", "loopsmith");
    for (const JunitCase& test : cases) {
        const std::string suite_name = xml_text(test.suite);
        pugi::xml_node suite = root.find_child_by_attribute("name", suite_name.c_str());
        if (!suite) suite = add_group(root, "testsuite", suite_name);
        pugi::xml_node node = suite.append_child("testcase");
        node.append_attribute("classname") = suite_name.c_str();
        node.append_attribute("name") = xml_text(test.name).c_str();
        node.append_attribute("time") = fmt::format("{:.3f}", test.seconds).c_str();
        for (const pugi::xml_node group : {root, suite}) count(group, "tests");
        if (test.status == Passed) continue;
        const auto [tag, counter] = test.status == Failed  ? std::pair{"failure", "failures"}
                                    : test.status == Error ? std::pair{"error", "errors"}
                                                           : std::pair{"skipped", "skipped"};
        pugi::xml_node cause = node.append_child(tag);
        cause.append_attribute("message") = xml_text(test.message).c_str();
        cause.text() = xml_text(test.text).c_str();
        for (const pugi::xml_node group : {root, suite}) count(group, counter);
    }
    std::ostringstream text;
    document.save(text, "  ");
    return text.str();
}

}  // namespace loopsmith
