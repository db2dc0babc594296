#include "oracles/mlir/emit/writer.h"

#include <bit>
#include <cmath>

namespace loopsmith::mlir_target {

std::string_view type_name(Scalar type) {
    if (is_float(type)) return to_string(type);
    if (type == Scalar::Bool) return "i1";
    switch (bits(type)) {
        case 8: return "i8";
        case 16: return "i16";
        case 32: return "i32";
        default: return "i64";
    }
}

std::string number_text(Scalar type, Cell value) {
    if (!is_float(type)) return std::to_string(value);
    const double real = cell_float(value);
    if (std::isfinite(real)) return fmt::format("{:#}", real);
    if (type == Scalar::F32) return fmt::format("0x{:X}", std::bit_cast<std::uint32_t>(static_cast<float>(real)));
    return fmt::format("0x{:X}", static_cast<std::uint64_t>(value));
}

void Writer::line(std::string_view text) {
    if (text.starts_with('}')) --depth_;
    body_.append(2 * (depth_ - (text.starts_with('^') ? 1 : 0)), ' ').append(text).push_back('\n');
    if (text.ends_with('{')) ++depth_;
}

std::string Writer::hoisted(const std::string& op) {
    const auto [entry, is_new] = hoisted_.try_emplace(op);
    if (is_new) {
        entry->second = fresh();
        top_ += fmt::format("  {} = {}\n", entry->second, op);
    }
    return entry->second;
}

std::string Writer::constant(Scalar type, Cell value) {
    return hoisted(fmt::format("arith.constant {} : {}", number_text(type, value), type_name(type)));
}

std::string Writer::index(std::int64_t value) { return hoisted(fmt::format("arith.constant {} : index", value)); }

}  // namespace loopsmith::mlir_target
