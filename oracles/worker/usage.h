#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>

namespace loopsmith {

// What a process and its descendants use, as /proc tells.
struct Usage {
    double cpu_seconds = 0;           // with that of the children that they have waited for
    std::int64_t resident_bytes = 0;  // of the largest, because forks share their pages
    bool asleep = true;               // no thread runs, or waits for a core or a disk
};

Usage usage_of(pid_t process);
double cpu_seconds_in(const rusage& usage);
// Adds to total_cpu_seconds the time of descendants that nobody waited for.
void count_unwaited_cpu(double seconds);

}  // namespace loopsmith
