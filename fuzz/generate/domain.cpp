#include "fuzz/generate/domain.h"

#include <algorithm>

#include "fuzz/generate/nested_index.h"

namespace loopsmith {
namespace {

constexpr std::size_t max_rank = 4;

std::string axis_name(std::string_view letters, std::size_t place) {
    return place < letters.size() ? std::string(1, letters[place]) : letters[0] + std::to_string(place);
}

std::int64_t volume(const std::vector<Axis>& axes) {
    std::int64_t count = 1;
    for (const Axis& axis : axes) count *= std::max<std::int64_t>(axis.extent.most(), 1);
    return count;
}

class Walker {
public:
    Walker(Draft& draft, const DraftTensor& source)
        : draft_(draft),
          random_(draft.random),
          shape_(source.shape),
          room_(2 * draft.policy.work / source.elements()) {}

    Domain walk(std::span<const Walk> walks) && {
        domain_.taps.resize(shape_.size());
        while (place() < shape_.size()) {
            const Walk wanted = walks[place()];
            const Extent& dimension = shape_[place()];
            // An index into a dimension that may be empty needs an iterator that is empty with it.
            std::optional<Index> index = dimension.least() > 0 ? try_walk(wanted, dimension) : std::nullopt;
            if (!index)
                index =
                    (wanted >= Walk::Reduced ? domain_.add_reduce(dimension) : domain_.add_spatial(dimension)).index;
            domain_.source_index.push_back(*std::move(index));
        }
        return std::move(domain_);
    }

private:
    [[nodiscard]] std::size_t place() const { return domain_.source_index.size(); }
    Index spatial(Extent extent) { return domain_.add_spatial(std::move(extent)).index; }

    // Whether the work may grow by this factor, which it then does.
    bool afford(std::int64_t factor) {
        if (factor > room_) return false;
        room_ /= factor;
        return true;
    }

    std::optional<Index> try_walk(Walk walk, const Extent& dimension) {
        const std::int64_t spare = dimension.least() - 1;
        const std::int64_t small = random_.pick(std::array{2, 2, 2, 3, 3, 4});
        switch (walk) {
            case Walk::Same:
            case Walk::Reduced: break;
            case Walk::Smaller: {
                if (spare == 0) break;
                const std::int64_t cut = random_.between(1, std::max<std::int64_t>(spare * 2 / 3, 1));
                const std::int64_t offset = random_.percent(50) ? 0 : random_.between(0, cut);
                return spatial(dimension.plus(-cut)).plus(offset);
            }
            case Walk::Stencil: {
                const std::int64_t reach = std::min(small - 1, spare);
                domain_.taps[place()] = std::max<std::int64_t>(reach, 1);
                return spatial(dimension.plus(-reach));
            }
            case Walk::Reverse: return apply(Op::Sub, Index::last(dimension), spatial(dimension));
            case Walk::Stride: {
                const std::int64_t offset = spare > 0 && random_.percent(30) ? 1 : 0;
                return spatial(dimension.plus(-offset).over(small)).times(small).plus(offset);
            }
            case Walk::Upsample: {
                if (!afford(small)) break;
                const std::int64_t offset = random_.percent(30) ? 1 : 0;
                return apply(Op::Div, spatial(dimension.times(small).plus(-offset)).plus(offset), Index::fixed(small));
            }
            case Walk::Wrap: {
                if (!afford(2)) break;
                const Index index = spatial(dimension.plus(random_.between(0, dimension.most()))).plus(small % 2);
                return apply(Op::Mod, index, Index::last(dimension).plus(1));
            }
            case Walk::Border: {
                if (room_ == 0) break;
                const std::int64_t before = random_.pick(std::array{0, 1, 1, 1, 2, 3});
                const std::int64_t after = random_.between(before == 0 ? 1 : 0, 2);
                const std::int64_t cut = spare > 1 && random_.percent(15) ? 1 : 0;
                return spatial(dimension.plus(before + after - cut)).plus(-before);
            }
            case Walk::Constant: return Index::fixed(random_.between(0, spare));
            case Walk::Diagonal:
                if (domain_.spatial.empty()) break;
                return random_.pick(domain_.spatial).index;
            case Walk::Reshape: {
                if (shape_.size() >= max_rank - 1 || !dimension.is_fixed() || dimension.most() < 2 * small) break;
                const Index outer = spatial(Extent::fixed(dimension.most() / small));
                return apply(Op::Add, outer.times(small), spatial(Extent::fixed(small)));
            }
            case Walk::Flatten: return flatten(dimension);
            case Walk::Mirror: return mirror(dimension, std::min(small - 1, spare));
            case Walk::Shuffle: {
                if (!dimension.is_fixed() || dimension.most() < 2 * small) break;
                const std::int64_t rows = dimension.most() / small;
                const Index flat = spatial(Extent::fixed(rows * small));
                return apply(Op::Add, apply(Op::Mod, flat, Index::fixed(small)).times(rows),
                             apply(Op::Div, flat, Index::fixed(small)));
            }
            case Walk::Skew: {
                if (shape_.size() >= max_rank - 1 || spare < small || !afford(small)) break;
                const Index row = spatial(dimension.plus(1 - small));
                return apply(Op::Add, row, spatial(Extent::fixed(small)));
            }
            case Walk::Nested: return nested_index(draft_, spatial(dimension));
            case Walk::Longer: return spatial(dimension.plus(random_.between(1, small + 1)));
            case Walk::Window:
            case Walk::PaddedWindow: return window(dimension, small, walk == Walk::PaddedWindow);
        }
        return std::nullopt;
    }

    std::optional<Index> mirror(const Extent& dimension, std::int64_t border) {
        if (border == 0) return std::nullopt;
        return spatial(dimension.plus(border)).plus(-border).mirrored();
    }

    std::optional<Index> flatten(const Extent& dimension) {
        if (place() + 1 == shape_.size()) return std::nullopt;
        const Extent& next = shape_[place() + 1];
        if (!next.is_fixed() || next.most() < 2) return std::nullopt;
        const Index flat = spatial(dimension.times(next.most()));
        domain_.source_index.push_back(apply(Op::Div, flat, Index::fixed(next.most())));
        return apply(Op::Mod, flat, Index::fixed(next.most()));
    }

    std::optional<Index> window(const Extent& dimension, std::int64_t width, bool padded) {
        const std::int64_t stride = random_.pick(std::to_array<std::int64_t>({1, 1, 1, 2, width}));
        const std::int64_t dilation = random_.percent(12) ? 2 : 1;
        const std::int64_t reach = padded ? 0 : (width - 1) * dilation;
        if (reach >= dimension.least() || !afford((width + stride - 1) / stride)) {
            return width > 2 ? window(dimension, 2, padded) : std::nullopt;
        }
        const Index outer = spatial(dimension.plus(-reach).over(stride));
        Index inner = domain_.add_reduce(Extent::fixed(width)).index;
        if (random_.percent(12)) inner = apply(Op::Sub, Index::fixed(width - 1), inner);
        return apply(Op::Add, outer.times(stride), inner.times(dilation)).plus(padded ? -1 : 0);
    }

    Draft& draft_;
    Random& random_;
    const std::vector<Extent>& shape_;
    std::int64_t room_;
    Domain domain_;
};

}  // namespace

const Axis& Domain::add_spatial(Extent extent) {
    return spatial.emplace_back(axis_name("ijxy", spatial.size()), std::move(extent));
}

const Axis& Domain::add_reduce(Extent extent) {
    return reduce.emplace_back(axis_name("krst", reduce.size()), std::move(extent));
}

std::vector<Axis> Domain::axes() const {
    std::vector<Axis> all;
    all.reserve(spatial.size() + reduce.size());
    all.insert(all.end(), spatial.begin(), spatial.end());
    all.insert(all.end(), reduce.begin(), reduce.end());
    return all;
}

std::int64_t Domain::iterations() const { return volume(spatial) * volume(reduce); }

std::int64_t Domain::terms() const { return volume(reduce); }

Stage Domain::stage(StageKind kind, const std::string& name) const {
    Stage made{.name = name, .kind = kind, .tensors = {name}};
    for (const Axis& axis : spatial) {
        made.spatial.push_back({axis.name(), axis.extent.expr});
        made.index.push_back(axis.index.expr);
    }
    for (const Axis& axis : reduce) made.reduce.push_back({axis.name(), axis.extent.expr});
    return made;
}

Domain walk_over(Draft& draft, const DraftTensor& source, std::span<const Walk> walks) {
    return Walker(draft, source).walk(walks);
}

}  // namespace loopsmith
