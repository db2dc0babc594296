// Writes a stage as one of linalg's named ops, where one fits.
#include <algorithm>
#include <numeric>

#include "ir/names.h"
#include "oracles/mlir/emit/structured.h"

namespace loopsmith::mlir_target {
namespace {

using Positions = std::vector<std::size_t>;

// A letter is an iterator, and a capital one is a reduction. "wW" is `stride * w + dilation * W`.
// The stage may lack n, c, C and f, which then have extent 1.
struct Pattern {
    std::string_view name;
    std::string_view iterators;              // in the op's order
    std::vector<std::string_view> operands;  // the two inputs and the result, with spaces between dimensions
    bool has_strides = false;
    bool has_maps = false;  // that are not the op's default ones
};

constexpr std::string_view optional_letters = "ncCf";

const std::vector<Pattern>& product_patterns() {
    static const std::vector<Pattern> patterns = {
        {"matmul", "ijK", {"i K", "K j", "i j"}},
        {"batch_matmul", "bijK", {"b i K", "b K j", "b i j"}},
        {"matmul", "ijK", {"K i", "K j", "i j"}, false, true},
        {"matmul", "ijK", {"i K", "j K", "i j"}, false, true},
        {"matmul", "ijK", {"K i", "j K", "i j"}, false, true},
        {"batch_matmul", "bijK", {"b K i", "b K j", "b i j"}, false, true},
        {"batch_matmul", "bijK", {"b i K", "b j K", "b i j"}, false, true},
        {"batch_matmul", "bijK", {"b i K", "K j", "b i j"}, false, true},
        {"matvec", "iK", {"i K", "K", "i"}},
        {"vecmat", "jK", {"K", "K j", "j"}},
        {"dot", "K", {"K", "K", ""}},
        {"conv_1d", "wW", {"wW", "W", "w"}},
        {"conv_2d", "hwHW", {"hH wW", "H W", "h w"}},
        {"conv_1d_nwc_wcf", "nwfWC", {"n wW C", "W C f", "n w f"}, true},
        {"conv_1d_ncw_fcw", "nfwCW", {"n C wW", "f C W", "n f w"}, true},
        {"depthwise_conv_1d_nwc_wc", "nwcW", {"n wW c", "W c", "n w c"}, true},
        {"depthwise_conv_1d_ncw_cw", "nwcW", {"n c wW", "c W", "n c w"}, true},
        {"conv_2d_nhwc_hwcf", "nhwfHWC", {"n hH wW C", "H W C f", "n h w f"}, true},
        {"conv_2d_nchw_fchw", "nfhwCHW", {"n C hH wW", "f C H W", "n f h w"}, true},
        {"depthwise_conv_2d_nhwc_hwc", "nhwcHW", {"n hH wW c", "H W c", "n h w c"}, true},
        {"depthwise_conv_2d_nchw_chw", "nhwcHW", {"n c hH wW", "c H W", "n c h w"}, true},
        {"conv_2d_nhwc_fhwc", "nhwfHWC", {"n hH wW C", "f H W C", "n h w f"}, true},
        {"depthwise_conv_2d_nhwc_hwcm", "nhwcfHW", {"n hH wW c", "H W c f", "n h w c f"}, true},
        {"batch_vecmat", "bjK", {"b K", "b K j", "b j"}},
        {"batch_matvec", "biK", {"b i K", "b K", "b i"}},
        {"batch_reduce_matmul", "BijK", {"B i K", "B K j", "i j"}},
        {"mmt4d", "ijKxyL", {"i K x L", "j K y L", "i j x y"}},
    };
    return patterns;
}

// Each name lacks its last word: sum, max or min.
const std::vector<Pattern>& pooling_patterns() {
    static const std::vector<Pattern> patterns = {
        {"pooling_nwc_", "nwcW", {"n wW c", "W", "n w c"}, true},
        {"pooling_nhwc_", "nhwcHW", {"n hH wW c", "H W", "n h w c"}, true},
        {"pooling_ncw_", "ncwW", {"n c wW", "W", "n c w"}, true},
        {"pooling_nchw_", "nchwHW", {"n c hH wW", "H W", "n c h w"}, true},
    };
    return patterns;
}

std::vector<std::string_view> words_of(std::string_view text) {
    std::vector<std::string_view> words;
    while (!text.empty()) {
        words.push_back(text.substr(0, text.find(' ')));
        text.remove_prefix(std::min(text.size(), words.back().size() + 1));
    }
    return words;
}

// `indexing_maps = [...]`, for a pattern with one letter for each dimension.
std::string stated_maps(const Pattern& pattern) {
    Structured op{.dimensions = std::vector<Dimension>(pattern.iterators.size())};
    for (const std::string_view operand : pattern.operands) {
        std::vector<AffineIndex>& map = op.inputs.emplace_back().map;
        for (const std::string_view word : words_of(operand)) {
            map.push_back(AffineIndex::of_iterator(pattern.iterators.find(word), pattern.iterators.size()));
        }
    }
    return maps_text(op);
}

struct Match {
    std::map<char, std::size_t> iterators;    // by letter, the stage's
    std::vector<std::vector<bool>> is_added;  // per operand and dimension
    std::vector<std::int64_t> strides;
    std::vector<std::int64_t> dilations;
};

bool match_operand(std::string_view text, const Operand& operand, Match& match) {
    auto& is_added = match.is_added.emplace_back();
    auto index = operand.map.begin();
    for (const std::string_view word : words_of(text)) {
        is_added.push_back(!match.iterators.contains(word[0]));
        if (is_added.back()) continue;
        if (index == operand.map.end()) return false;
        AffineIndex wanted{std::vector<std::int64_t>(index->coefficients.size())};
        for (const char letter : word) {
            const std::size_t position = match.iterators.at(letter);
            wanted.coefficients[position] =
                word.size() == 1 ? 1 : std::max<std::int64_t>(index->coefficients[position], 1);
            if (word.size() == 2)
                (letter == word[0] ? match.strides : match.dilations).push_back(wanted.coefficients[position]);
        }
        if (*index++ != wanted) return false;
    }
    return index == operand.map.end();
}

// Tries each way to give the stage's iterators, from `next` on, a letter of their own.
std::optional<Match> match_pattern(const Pattern& pattern, const Structured& op, Match match = {}) {
    if (const std::size_t next = match.iterators.size(); next < op.dimensions.size()) {
        for (const char letter : pattern.iterators) {
            if (match.iterators.contains(letter) || (letter <= 'Z') != op.dimensions[next].is_reduction) continue;
            Match longer = match;
            longer.iterators[letter] = next;
            if (auto found = match_pattern(pattern, op, std::move(longer))) return found;
        }
        return std::nullopt;
    }
    const auto is_given = [&](char letter) {
        return match.iterators.contains(letter) || optional_letters.contains(letter);
    };
    const bool fits = std::ranges::all_of(pattern.iterators, is_given) &&
                      match_operand(pattern.operands[0], op.inputs[0], match) &&
                      match_operand(pattern.operands[1], op.inputs[1], match) &&
                      match_operand(pattern.operands[2], op.results[0], match);
    const auto is_one = [](std::int64_t step) { return step == 1; };
    const bool is_dense = std::ranges::all_of(match.strides, is_one) && std::ranges::all_of(match.dilations, is_one);
    return fits && (pattern.has_strides || is_dense) ? std::optional(match) : std::nullopt;
}

// The iterators that index the operand, if each index is a different one and nothing else.
std::optional<Positions> plain_iterators(const Operand& operand) {
    Positions positions;
    for (const AffineIndex& index : operand.map) {
        const auto position = index.plain();
        if (!position || has_item(positions, *position)) return std::nullopt;
        positions.push_back(*position);
    }
    return positions;
}

class NamedWriter {
public:
    NamedWriter(Function& function, const Stage& stage, Structured& op)
        : function_(function), stage_(stage), op_(op), type_(stage.body()->type.scalar) {}

    std::optional<TensorValue> write() {
        if (op_.results.size() != 1 || !op_.extracted.empty() || stage_.kind == StageKind::Fold) return std::nullopt;
        if (stage_.kind == StageKind::Map) return map();
        if (!stage_.where && op_.inputs.size() == 2) {
            if (auto result = op_.inputs[1].read ? product() : pooling()) return result;
        }
        return reduce();
    }

private:
    TensorValue result_of(const std::string& text) {
        TensorValue result = op_.results[0].value;
        result.name = function_.out().value("linalg.{}", text);
        return result;
    }

    // For the ops whose text is the name, the attributes, the operands and the result type.
    TensorValue plain_op(std::string_view name, std::string_view attributes = "") {
        return result_of(fmt::format("{} {{{}{}}} {} -> {}", name, attributes, op_.tag, operands_text(op_),
                                     op_.results[0].value.type()));
    }

    TensorValue op_with_body(const std::string& header) {
        std::vector<std::string> arguments;
        const std::string declared = declare_arguments(function_, op_, arguments);
        TensorValue result = result_of(fmt::format("{} {{{}}} ({}) {{", header, op_.tag, declared));
        write_body(function_, op_, arguments);
        function_.out().line("}");
        return result;
    }

    // Whether it is this input's element, converted as a named op would.
    [[nodiscard]] bool is_input(const Expr& expr, std::size_t input) const {
        const bool converts = expr->op == Op::Cast && !is_unsigned(expr[0]->type.scalar) && !is_unsigned(type_);
        return (converts ? expr[0] : expr) == op_.inputs[input].read;
    }

    [[nodiscard]] bool uses_iterator_values() const {
        return std::ranges::any_of(op_.dimensions, [&](auto& each) { return uses_iterator(op_, each); });
    }

    std::optional<TensorValue> map() {
        const Expr& body = stage_.body();
        if (body->op == Op::Const) {
            const std::string value = function_.out().constant(type_, body->value);
            const std::string results = operands_text(op_);
            op_.inputs.push_back({.value = {value, type_}});
            return result_of(fmt::format("fill {{{}}} ins({} : {}) {} -> {}", op_.tag, value, type_name(type_), results,
                                         op_.results[0].value.type()));
        }
        if (!std::ranges::all_of(op_.inputs, [](auto& input) { return plain_iterators(input).has_value(); })) {
            return std::nullopt;
        }
        const bool is_aligned =
            std::ranges::all_of(op_.inputs, [&](auto& input) { return input.map == op_.results[0].map; });
        if (op_.inputs.size() == 1 && is_aligned && is_input(body, 0)) return plain_op("copy");
        if (body->op == Op::Read) return rearrange(*plain_iterators(op_.inputs[0]));
        if (const std::string_view name = binary_name(body); !name.empty()) {
            if (is_aligned && name.size() == 3) return plain_op(name);
            if (name.size() == 3 || is_aligned) {
                return plain_op(fmt::format("elementwise kind=#linalg.elementwise_kind<{}> {}", name, maps_text(op_)));
            }
        }
        if (!is_aligned || op_.inputs.empty() || uses_iterator_values()) return std::nullopt;
        return op_with_body("map " + operands_text(op_));
    }

    [[nodiscard]] std::string_view binary_name(const Expr& body) const {
        if (op_.inputs.size() != 2 || body->args.size() != 2) return "";
        if (body[0] != op_.inputs[0].read || body[1] != op_.inputs[1].read) return "";
        switch (body->op) {
            case Op::Add: return "add";
            case Op::Sub: return "sub";
            case Op::Mul: return "mul";
            case Op::Max: return is_unsigned(type_) ? "" : "max_signed";
            case Op::Min: return is_unsigned(type_) ? "" : "min_signed";
            default: return "";
        }
    }

    std::optional<TensorValue> rearrange(const Positions& source) {
        Positions listed;
        const bool is_transpose = source.size() == op_.dimensions.size();
        if (!is_transpose && !std::ranges::is_sorted(source)) return std::nullopt;
        for (std::size_t position = 0; position < op_.dimensions.size(); ++position) {
            const auto place = std::ranges::find(source, position);
            if (is_transpose) listed.push_back(place - source.begin());
            if (place == source.end()) listed.push_back(position);
        }
        return result_of(fmt::format("{} {} {} = [{}] {{{}}}", is_transpose ? "transpose" : "broadcast",
                                     operands_text(op_), is_transpose ? "permutation" : "dimensions",
                                     fmt::join(listed, ", "), op_.tag));
    }

    [[nodiscard]] bool is_wanted(const Pattern& pattern) const {
        const std::string_view style = function_.subject().option("mlir.ops");
        // One style leaves these to `linalg.contract`.
        if (pattern.has_maps) return style != "channels";
        if (style == "named" || !pattern.iterators.contains('W')) return true;
        if (style == "channels_first") return pattern.name.contains("_nc");
        if (style == "channels" || pattern.name.starts_with("pooling")) return pattern.has_strides;
        if (style == "filters_first") return pattern.name.ends_with("fhwc") || pattern.name.ends_with("fcw");
        return pattern.name.starts_with("depthwise_conv_1d") || pattern.name.ends_with("hwcm");
    }

    std::optional<TensorValue> product() {
        const Expr& body = stage_.body();
        if (stage_.kind != StageKind::Sum || body->op != Op::Mul || !is_input(body[0], 0) || !is_input(body[1], 1)) {
            return std::nullopt;
        }
        for (const Pattern& pattern : product_patterns()) {
            if (!is_wanted(pattern)) continue;
            for (int order = 0; order < 2; ++order) {
                if (const auto match = match_pattern(pattern, op_)) return matched(pattern, *match, pattern.name);
                std::swap(op_.inputs[0], op_.inputs[1]);
            }
        }
        return is_contraction() ? std::optional(plain_op("contract " + maps_text(op_))) : std::nullopt;
    }

    // linalg.contract wants each iterator in an input, and a reduction that is in both.
    [[nodiscard]] bool is_contraction() const {
        const auto left = plain_iterators(op_.inputs[0]);
        const auto right = plain_iterators(op_.inputs[1]);
        if (!left || !right || stage_.reduce.empty()) return false;
        for (std::size_t position = 0; position < op_.dimensions.size(); ++position) {
            const int uses = (has_item(*left, position) ? 1 : 0) + (has_item(*right, position) ? 1 : 0);
            if (uses < (op_.dimensions[position].is_reduction ? 2 : 1)) return false;
        }
        return true;
    }

    std::optional<TensorValue> pooling() {
        const bool is_sum = stage_.kind == StageKind::Sum;
        if (stage_.kind == StageKind::Prod || !is_input(stage_.body(), 0)) return std::nullopt;
        const std::string word = is_sum ? "sum" : std::string(to_string(stage_.kind).substr(0, 3));
        const std::string_view sign = !is_sum && is_unsigned(type_) ? "_unsigned" : "";
        for (const Pattern& pattern : pooling_patterns()) {
            // With its channels first, a pooling is only a sum or a signed maximum.
            if (!is_wanted(pattern) || (pattern.name.contains("_nc") && (word == "min" || !sign.empty()))) continue;
            if (const auto match = match_pattern(pattern, op_)) {
                return matched(pattern, *match, fmt::format("{}{}{}", pattern.name, word, sign));
            }
        }
        return std::nullopt;
    }

    TensorValue matched(const Pattern& pattern, const Match& match, std::string_view name) {
        std::vector<Dimension> dimensions;
        for (const char letter : pattern.iterators) {
            const auto found = match.iterators.find(letter);
            dimensions.push_back(found == match.iterators.end() ? Dimension{"", letter <= 'Z'}
                                                                : op_.dimensions[found->second]);
        }
        op_.dimensions = std::move(dimensions);
        auto is_added = match.is_added.begin();
        for (Operand* operand : {op_.inputs.data(), &op_.inputs[1], op_.results.data()}) {
            operand->value = function_.add_unit_dimensions(operand->value, *is_added++);
        }
        const std::string steps =
            fmt::format("dilations = dense<[{0}]> : tensor<{2}xi64>, strides = dense<[{1}]> : tensor<{2}xi64>, ",
                        fmt::join(match.dilations, ", "), fmt::join(match.strides, ", "), match.strides.size());
        const std::string header =
            pattern.has_maps ? fmt::format("{} {}", name, stated_maps(pattern)) : std::string(name);
        return function_.drop_unit_dimensions(plain_op(header, pattern.has_strides ? steps : ""),
                                              match.is_added.back());
    }

    std::optional<TensorValue> reduce() {
        if (op_.inputs.size() != 1 || stage_.reduce.empty() || uses_iterator_values()) return std::nullopt;
        const auto source = plain_iterators(op_.inputs[0]);
        if (!source || source->size() != op_.dimensions.size()) return std::nullopt;
        std::vector<Dimension> dimensions;
        Positions kept;
        Positions reduced;
        for (const std::size_t position : *source) {
            const bool is_reduction = op_.dimensions[position].is_reduction;
            (is_reduction ? reduced : kept).push_back(is_reduction ? dimensions.size() : position);
            dimensions.push_back(op_.dimensions[position]);
        }
        if (!std::ranges::is_sorted(kept)) return std::nullopt;
        op_.dimensions = std::move(dimensions);
        return op_with_body(fmt::format("reduce {} dimensions = [{}]", operands_text(op_), fmt::join(reduced, ", ")));
    }

    Function& function_;
    const Stage& stage_;
    Structured& op_;
    Scalar type_;
};

}  // namespace

std::optional<TensorValue> write_named(Function& function, const Stage& stage, Structured& op) {
    return NamedWriter(function, stage, op).write();
}

}  // namespace loopsmith::mlir_target
