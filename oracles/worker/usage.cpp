#include "oracles/worker/usage.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

std::atomic<double> unwaited_seconds{0};

struct Stat {
    char state = 'Z';
    std::int64_t ticks = 0;
    std::int64_t pages = 0;
};

// See proc(5). A process that has just gone reads as an empty zombie.
Stat read_stat(const std::string& folder) {
    constexpr int first_time_field = 14;
    constexpr int last_time_field = 17;
    constexpr int resident_field = 24;
    std::string text;
    std::getline(std::ifstream(folder + "/stat"), text);
    std::istringstream fields(text.substr(text.rfind(')') + 1));
    Stat stat;
    fields >> stat.state;
    std::int64_t value = 0;
    for (int field = 4; field <= resident_field && fields >> value; ++field) {
        if (field >= first_time_field && field <= last_time_field) stat.ticks += value;
        if (field == resident_field) stat.pages = value;
    }
    return stat;
}

std::vector<std::string> thread_folders(pid_t process) {
    const std::string tasks = fmt::format("/proc/{}/task/", process);
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(tasks.c_str()), closedir);
    std::vector<std::string> folders;
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
        if (entry->d_name[0] != '.') folders.push_back(tasks + entry->d_name);
    }
    return folders;
}

void add_tree(pid_t process, Usage& usage);

void add_children(const std::string& thread, Usage& usage) {
    std::ifstream children(thread + "/children");
    for (pid_t child = 0; children >> child;) add_tree(child, usage);
}

void add_tree(pid_t process, Usage& usage) {
    const Stat stat = read_stat(fmt::format("/proc/{}", process));
    usage.cpu_seconds += static_cast<double>(stat.ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
    usage.resident_bytes = std::max(usage.resident_bytes, stat.pages * sysconf(_SC_PAGESIZE));
    for (const std::string& thread : thread_folders(process)) {
        const char state = read_stat(thread).state;
        usage.asleep = usage.asleep && (state == 'S' || state == 'Z');
        add_children(thread, usage);
    }
}

}  // namespace

Usage usage_of(pid_t process) {
    Usage usage;
    add_tree(process, usage);
    return usage;
}

double cpu_seconds_in(const rusage& usage) {
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

void count_unwaited_cpu(double seconds) { unwaited_seconds += seconds; }

double total_cpu_seconds() {
    Usage living;
    for (const std::string& thread : thread_folders(getpid())) add_children(thread, living);
    rusage own{};
    rusage dead{};
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &dead);
    return cpu_seconds_in(own) + cpu_seconds_in(dead) + living.cpu_seconds + unwaited_seconds;
}

}  // namespace loopsmith
