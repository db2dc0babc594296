#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Each of these throws UserError, with the path and the system's reason, if the disk says no.
namespace loopsmith {

enum class Durability : std::uint8_t { SurvivesKill, SurvivesPowerCut };

// Readers see the old file or the new one, never a part. Makes the folders above it.
void write_atomically(const std::string& path, std::string_view text, Durability durability = Durability::SurvivesKill);
std::string read_whole(const std::string& path);
void make_folder(const std::string& path);
void move_path(const std::string& from, const std::string& to);
void remove_path(const std::string& path);

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
// 0 for anything but a file.
std::int64_t file_bytes(const std::string& path);
// The names in a folder, sorted, without the hidden ones. None if it is no folder.
std::vector<std::string> names_in(const std::string& folder);

// Hexadecimal digits that are the same on every machine.
std::string digest(std::string_view text, std::size_t digits = 16);

// Held until it is destroyed, or the process ends in any way.
class FileLock {
public:
    explicit FileLock(const std::string& path);
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;
    ~FileLock();

    // False if another holder has it.
    [[nodiscard]] bool acquire() const;

private:
    int descriptor_;
};

}  // namespace loopsmith
