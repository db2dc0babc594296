#include "oracles/openmp/toolchain.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "ir/error.h"

namespace loopsmith {
namespace {

// A file with no name in any folder, which other processes can open while it lives.
class MemoryFile {
public:
    explicit MemoryFile(std::string_view bytes) : descriptor_(memfd_create("loopsmith", MFD_CLOEXEC)) {
        if (descriptor_ >= 0 && write_all(descriptor_, bytes)) return;
        const std::string cause = std::strerror(errno);
        close(descriptor_);
        throw UserError("cannot hold compiled code in memory: " + cause);
    }
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;
    ~MemoryFile() { close(descriptor_); }

    [[nodiscard]] std::string path() const { return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_); }

private:
    int descriptor_;
};

void* load(const std::string& path) {
    void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (handle == nullptr) throw UserError(dlerror());
    return handle;
}

void* load_openmp() {
    // Idle threads sleep at once, and none is pinned to a core that another job may need.
    for (const auto& [name, value] : {std::pair{"OMP_WAIT_POLICY", "passive"},
                                      {"KMP_BLOCKTIME", "0"},
                                      {"KMP_AFFINITY", "disabled"},
                                      {"OMP_DYNAMIC", "false"},
                                      {"OMP_TOOL", "disabled"}}) {
        setenv(name, value, 1);
    }
    load("libm.so.6");
    return load("libomp.so.5");
}

// The library announces itself in a file when it starts, and removes that only on an orderly exit.
void remove_openmp_registration() {
    const std::string name = fmt::format("/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid());
    if (shm_unlink(name.c_str()) != 0) unlink(("/tmp" + name).c_str());
}

}  // namespace

std::string_view to_string(Optimization level) { return level == Optimization::None ? "-O0" : "-O2"; }

std::string c_compiler_version() {
    const ProcessResult result = run_process({{std::string(c_compiler), "-dumpversion"}});
    if (!result.succeeded()) throw UserError(fmt::format("target openmp: {} {}", c_compiler, result.summary()));
    return result.output.substr(0, result.output.find('\n'));
}

ProcessResult build_library(std::string_view source, Optimization level) {
    // A batch takes the compiler a hundred megabytes, which cost fewer faults in large pages.
    constexpr std::size_t batch_bytes = std::size_t{100} << 10;
    std::vector<std::string> environment;
    if (source.size() > batch_bytes)
        environment = {"GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216"};
    const ProcessResult object =
        run_process({{std::string(c_compiler), std::string(to_string(level)), "-fopenmp", "-fwrapv",
                      "-ffp-contract=off", "-fPIC", "-w", "-fbracket-depth=20000", "-fno-asynchronous-unwind-tables",
                      "-fno-crash-diagnostics", "-c", "-x", "c", "-", "-o", "-"},
                     environment},
                    source);
    if (!object.succeeded()) return object;
    return run_process({{"ld.lld-19", "-shared", "--threads=1", MemoryFile(object.output).path(), "-o", "-"}});
}

LoadedLibrary::LoadedLibrary(std::string_view bytes)
    : handle_(load_openmp()), set_threads_(find<void(int)>("omp_set_num_threads")) {
    use_threads(1);
    remove_openmp_registration();
    handle_ = load(MemoryFile(bytes).path());
}

void* LoadedLibrary::address_of(const std::string& name) const {
    void* address = dlsym(handle_, name.c_str());
    if (address == nullptr) throw UserError(dlerror());
    return address;
}

}  // namespace loopsmith
