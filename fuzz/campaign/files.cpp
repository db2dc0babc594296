#include "fuzz/campaign/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "ir/error.h"

namespace loopsmith {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

void require(std::error_code error, std::string_view action, const std::string& path) {
    if (error) throw UserError(fmt::format("cannot {} {}: {}", action, path, error.message()));
}

std::error_code write_whole(const std::string& path, std::string_view text, Durability durability) {
    std::FILE* file = std::fopen(path.c_str(), "we");
    if (file == nullptr) return last_error();
    const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0 &&
                         (durability == Durability::SurvivesKill || fsync(fileno(file)) == 0);
    const std::error_code error = written ? std::error_code() : last_error();
    return std::fclose(file) == 0 || error ? error : last_error();
}

}  // namespace

void write_atomically(const std::string& path, std::string_view text, Durability durability) {
    // A rename would replace /dev/stdout, a pipe or a link, where the user means what stands behind it.
    std::error_code error;
    if (const fs::file_status status = fs::symlink_status(path, error);
        fs::exists(status) && !fs::is_regular_file(status)) {
        require(write_whole(path, text, Durability::SurvivesKill), "write", path);
        return;
    }
    const fs::path folder = fs::path(path).parent_path();
    if (!folder.empty()) make_folder(folder);
    const std::string partial = folder / fmt::format(".{}.{}.partial", fs::path(path).filename().string(), gettid());
    error = write_whole(partial, text, durability);
    if (!error) fs::rename(partial, path, error);
    if (error) unlink(partial.c_str());
    require(error, "write", path);
}

std::string read_whole(const std::string& path) {
    if (is_folder(path)) require(std::make_error_code(std::errc::is_a_directory), "read", path);
    std::ifstream file(path, std::ios::binary);
    if (!file) require(last_error(), "read", path);
    return {std::istreambuf_iterator<char>(file), {}};
}

void make_folder(const std::string& path) {
    std::error_code error;
    fs::create_directories(path, error);
    require(error, "make the folder", path);
}

void move_path(const std::string& from, const std::string& to) {
    std::error_code error;
    fs::rename(from, to, error);
    require(error, "write", to);
}

void remove_path(const std::string& path) {
    std::error_code error;
    fs::remove_all(path, error);
    if (error != std::errc::no_such_file_or_directory) require(error, "remove", path);
}

bool path_exists(const std::string& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

bool is_folder(const std::string& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

std::int64_t file_bytes(const std::string& path) {
    std::error_code error;
    const std::uintmax_t bytes = fs::file_size(path, error);
    return error ? 0 : static_cast<std::int64_t>(bytes);
}

std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    if (!is_folder(folder)) return names;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
        if (std::string name = entry.path().filename(); !name.starts_with('.')) names.push_back(std::move(name));
    }
    require(error, "read", folder);
    std::ranges::sort(names);
    return names;
}

std::string digest(std::string_view text, std::size_t digits) {
    return fmt::format("{:016x}", XXH64(text.data(), text.size(), 0)).substr(0, digits);
}

FileLock::FileLock(const std::string& path) : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) require(last_error(), "write", path);
}

FileLock::~FileLock() { close(descriptor_); }

bool FileLock::acquire() const {
    // A holder that was just killed may take a moment to go.
    constexpr int attempts = 10;
    for (int attempt = 0; attempt < attempts; ++attempt) {
        // Some cluster file systems have no locks, and that is no reason to refuse them.
        if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
        usleep(50'000);
    }
    return false;
}

}  // namespace loopsmith
