#include "fuzz/generate/nested_index.h"

namespace loopsmith {
namespace {

// The fractions are quarters, so the product is exact.
Index resized(Index index, std::int64_t quarters) {
    const Expr fraction = constant(Scalar::F32, float_cell(static_cast<double>(quarters) / 4));
    index.expr = cast(Scalar::I32, binary(Op::Mul, cast(Scalar::F32, index.expr), fraction));
    for (Span& span : index.spans) {
        span = span_of(Op::Mul, span, Span::exactly(quarters));
        span = {span.low / 4, span.high / 4};
    }
    return index;
}

Index narrowed(Index index, Scalar narrow) {
    index.expr = cast(Scalar::I32, cast(narrow, index.expr));
    for (Span& span : index.spans) span = low_bits(span, narrow);
    return index;
}

Index with_layer(Draft& draft, const Index& index, const Index& start) {
    Random& random = draft.random;
    const std::int64_t small = random.pick(std::array{2, 2, 2, 3, 3, 4, 5, 6, 8});
    const std::int64_t sign = random.percent(draft.policy.negative) ? -1 : 1;
    switch (draft.policy.layers.draw(random)) {
        case Layer::Offset: break;
        case Layer::Reverse: return apply(Op::Sub, Index::fixed(random.percent(60) ? index.span().high : small), index);
        case Layer::Scale: return index.times(sign * std::min<std::int64_t>(small, 4));
        case Layer::Quotient: return apply(Op::Div, index, Index::fixed(sign * small));
        case Layer::Remainder: return apply(Op::Mod, index, Index::fixed(sign * small));
        case Layer::Limit: return apply(random.percent(50) ? Op::Min : Op::Max, index, Index::fixed(small));
        case Layer::Mirror: return index.plus(1 - small).mirrored();
        case Layer::Again: {
            if (index.expr == start.expr) break;
            const Op op = random.pick(std::array{Op::Add, Op::Sub, Op::Sub, Op::Min, Op::Max});
            const Index other = random.percent(50) ? start : with_layer(draft, start, start);
            return random.percent(50) ? apply(op, other, index) : apply(op, index, other);
        }
        case Layer::Resize:
            if (!draft.has_type(Scalar::F32)) break;
            return resized(index, sign * random.pick(std::array{1, 2, 2, 3, 6}));
        case Layer::Narrow: {
            const Scalar narrow = random.pick(std::array{Scalar::I8, Scalar::U8, Scalar::U8});
            if (!draft.has_type(narrow)) break;
            return narrowed(index, narrow);
        }
    }
    return index.plus(random.percent(70) ? small - 1 : 1 - small);
}

}  // namespace

Index nested_index(Draft& draft, const Index& start) {
    Index index = start;
    for (std::int64_t left = draft.random.between(2, 3); left > 0; --left) index = with_layer(draft, index, start);
    // Most of it should fall inside a tensor.
    const Span span = index.span();
    return -span.low > span.high ? index.plus(-span.low) : index;
}

}  // namespace loopsmith
