#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "oracles/data.h"

// Memory for native runs, between pages that fault when they are touched.
namespace loopsmith {

// The end of the data that touches a guard page. Only one can, so alternate between runs.
enum class Flush : std::uint8_t { End, Start };

// Bytes that start out poisoned. Pages are reused, so making one in a kernel's `malloc` hook is cheap.
class GuardedMemory {
public:
    // `alignment` is a power of two up to a page. Throws LimitReached if the system has no memory left.
    GuardedMemory(std::size_t bytes, Flush flush, std::size_t alignment = 1);
    GuardedMemory(GuardedMemory&& other) noexcept;
    GuardedMemory& operator=(GuardedMemory&& other) noexcept;
    ~GuardedMemory();

    [[nodiscard]] void* data() const { return bytes_.data(); }
    [[nodiscard]] std::size_t size() const { return bytes_.size(); }
    // Whether something was stored between the data and a guard page, where it raises no fault.
    [[nodiscard]] bool overrun() const;

private:
    std::span<std::byte> pages_;
    std::span<std::byte> bytes_;
};

// A Buffer in its real element type.
class GuardedBuffer {
public:
    GuardedBuffer(const Buffer& buffer, Flush flush, std::size_t alignment = 1);

    [[nodiscard]] void* data() const { return memory_.data(); }
    [[nodiscard]] bool overrun() const { return memory_.overrun(); }
    // What it holds now.
    [[nodiscard]] Buffer read() const;

private:
    Buffer header_;  // with no cells
    GuardedMemory memory_;
};

// The side whose guard page holds this address, if any GuardedMemory's does.
std::optional<Flush> guard_at(const void* address);

}  // namespace loopsmith
