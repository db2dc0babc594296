#include "oracles/native/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "ir/error.h"

namespace loopsmith {
namespace {

// As any integer or float, a run of this byte is far from the values that programs compute.
constexpr int poison = 0x5b;
// Wide enough that an access some rows past the end still lands in it.
constexpr std::size_t guard_bytes = std::size_t{1} << 20;
constexpr std::size_t largest_kept = std::size_t{1} << 16;

// Maps runs of pages between guards, and keeps the small ones for reuse: system calls would dominate a small run.
class PagePool {
public:
    std::span<std::byte> take(std::size_t bytes) {
        const std::lock_guard lock(mutex_);
        if (auto& kept = kept_[bytes]; !kept.empty()) {
            std::byte* start = kept.back();
            kept.pop_back();
            return {start, bytes};
        }
        void* mapping = mmap(nullptr, bytes + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED) throw LimitReached("no memory is left for a native run");
        std::byte* start = static_cast<std::byte*>(mapping) + guard_bytes;
        if (mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0) {
            munmap(mapping, bytes + 2 * guard_bytes);
            throw LimitReached("no memory is left for a native run");
        }
        mapped_[start] = bytes;
        return {start, bytes};
    }

    void give_back(std::span<std::byte> pages) {
        const std::lock_guard lock(mutex_);
        if (pages.size() <= largest_kept) return kept_[pages.size()].push_back(pages.data());
        mapped_.erase(pages.data());
        munmap(pages.data() - guard_bytes, pages.size() + 2 * guard_bytes);
    }

    std::optional<Flush> guard_at(const std::byte* address) {
        const std::lock_guard lock(mutex_);
        for (const auto& [start, bytes] : mapped_) {
            if (address >= start - guard_bytes && address < start) return Flush::Start;
            if (address >= start + bytes && address < start + bytes + guard_bytes) return Flush::End;
        }
        return std::nullopt;
    }

private:
    std::mutex mutex_;
    std::map<const std::byte*, std::size_t> mapped_;
    std::map<std::size_t, std::vector<std::byte*>> kept_;
};

PagePool& pool() {
    // Never destroyed, so that static objects may hold guarded memory.
    static auto* const instance = new PagePool;
    return *instance;
}

std::size_t round_up(std::size_t value, std::size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

bool is_poison(const std::byte* begin, const std::byte* end) {
    return begin == end || (*begin == std::byte{poison} &&
                            std::memcmp(begin, begin + 1, static_cast<std::size_t>(end - begin) - 1) == 0);
}

// Calls `action` with a null pointer to the type's C++ counterpart.
template <typename Action>
void with_element_type(Scalar type, Action action) {
    switch (type) {
        case Scalar::I8: return action(static_cast<std::int8_t*>(nullptr));
        case Scalar::I16: return action(static_cast<std::int16_t*>(nullptr));
        case Scalar::I32: return action(static_cast<std::int32_t*>(nullptr));
        case Scalar::I64: return action(static_cast<std::int64_t*>(nullptr));
        case Scalar::Bool:
        case Scalar::U8: return action(static_cast<std::uint8_t*>(nullptr));
        case Scalar::U16: return action(static_cast<std::uint16_t*>(nullptr));
        case Scalar::U32: return action(static_cast<std::uint32_t*>(nullptr));
        case Scalar::U64: return action(static_cast<std::uint64_t*>(nullptr));
        case Scalar::F32: return action(static_cast<float*>(nullptr));
        case Scalar::F64: return action(static_cast<double*>(nullptr));
    }
}

std::size_t element_bytes(Scalar type) { return static_cast<std::size_t>(bits(type) + 7) / 8; }

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes, Flush flush, std::size_t alignment) {
    static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    pages_ = pool().take(round_up(bytes, page));
    std::memset(pages_.data(), poison, pages_.size());
    bytes_ = pages_.subspan(flush == Flush::Start ? 0 : pages_.size() - round_up(bytes, alignment), bytes);
}

GuardedMemory::GuardedMemory(GuardedMemory&& other) noexcept
    : pages_(std::exchange(other.pages_, {})), bytes_(std::exchange(other.bytes_, {})) {}

GuardedMemory& GuardedMemory::operator=(GuardedMemory&& other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(bytes_, other.bytes_);
    return *this;
}

GuardedMemory::~GuardedMemory() {
    if (pages_.data() != nullptr) pool().give_back(pages_);
}

bool GuardedMemory::overrun() const {
    return !is_poison(pages_.data(), bytes_.data()) ||
           !is_poison(bytes_.data() + bytes_.size(), pages_.data() + pages_.size());
}

GuardedBuffer::GuardedBuffer(const Buffer& buffer, Flush flush, std::size_t alignment)
    : header_{buffer.name, buffer.type, buffer.shape, {}},
      memory_(buffer.cells.size() * element_bytes(buffer.type), flush, alignment) {
    with_element_type(buffer.type, [&]<typename Element>(Element* /*tag*/) {
        std::ranges::transform(buffer.cells, static_cast<Element*>(data()), [](Cell cell) {
            if constexpr (std::is_floating_point_v<Element>) return static_cast<Element>(cell_float(cell));
            return static_cast<Element>(cell);
        });
    });
}

Buffer GuardedBuffer::read() const {
    Buffer buffer = header_;
    with_element_type(buffer.type, [&]<typename Element>(Element* /*tag*/) {
        const std::span elements(static_cast<const Element*>(data()), memory_.size() / sizeof(Element));
        buffer.cells.resize(elements.size());
        std::ranges::transform(elements, buffer.cells.begin(), [](Element element) {
            if constexpr (std::is_floating_point_v<Element>) return float_cell(element);
            return static_cast<Cell>(element);
        });
    });
    return buffer;
}

std::optional<Flush> guard_at(const void* address) { return pool().guard_at(static_cast<const std::byte*>(address)); }

}  // namespace loopsmith
