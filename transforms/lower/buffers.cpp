#include "transforms/lower/buffers.h"

#include <algorithm>

namespace loopsmith::engine {
namespace {

// Permutes the dimensions, cuts each tiled one in two, and puts the inner halves last.
std::vector<Expr> laid_out(const Layout& layout, const std::vector<Expr>& dimensions, const auto& outer,
                           const auto& inner) {
    std::vector<Expr> result;
    std::vector<Expr> within_tile;
    for (std::size_t position = 0; position < layout.order.size(); ++position) {
        const Expr& whole = dimensions[layout.order[position]];
        const std::int64_t tile = layout.tiles[position];
        result.push_back(tile != 0 ? outer(whole, number(tile)) : whole);
        if (tile != 0) within_tile.push_back(inner(whole, number(tile)));
    }
    result.insert(result.end(), within_tile.begin(), within_tile.end());
    return result;
}

Statement filled(const Allocate& buffer, const Expr& value) {
    std::vector<Expr> index;
    for (std::size_t dimension = 0; dimension < buffer.shape.size(); ++dimension) {
        index.push_back(loop_variable(buffer.buffer, fmt::format("fill.i{}", dimension)));
    }
    Statement nest = Store{buffer.buffer, index, value};
    for (std::size_t dimension = index.size(); dimension-- > 0;) {
        For loop{index[dimension]->name, number(0), buffer.shape[dimension]};
        loop.body.push_back(std::move(nest));
        nest = std::move(loop);
    }
    return nest;
}

}  // namespace

const Storage* Buffers::storage_of(const std::string& tensor) const {
    const auto found =
        std::find_if(open_.rbegin(), open_.rend(), [&](const Storage* each) { return each->tensor == tensor; });
    return found == open_.rend() ? nullptr : *found;
}

const Layout* Buffers::layout_of(const std::string& tensor) const {
    const auto found = std::ranges::find(plan_.layouts, tensor, &Layout::tensor);
    return found == plan_.layouts.end() ? nullptr : &*found;
}

std::vector<Expr> Buffers::laid_out_shape(const Layout& layout, const std::vector<Expr>& shape) const {
    const bool assumes_exact = !layout.fill && judge_.waives("transform_layout.not-divisible");
    return laid_out(
        layout, shape,
        [&](const Expr& extent, const Expr& tile) { return assumes_exact ? extent / tile : tile_count(extent, tile); },
        [](const Expr&, const Expr& tile) { return tile; });
}

void Buffers::open(const Storage& storage, const Scope& scope, Body& body) {
    open_.push_back(&storage);
    const Layout* layout = layout_of(storage.tensor);
    Allocate buffer{storage.tensor, storage.type,
                    layout != nullptr ? laid_out_shape(*layout, storage.shape) : storage.shape};
    for (Expr& extent : buffer.shape) extent = simplify(extent, scope);
    body.emplace_back(buffer);
    if (layout == nullptr || !layout->fill || has_item(buffer.shape, number(0))) return;
    for (std::size_t position = 0; position < layout->order.size(); ++position) {
        const std::int64_t tile = layout->tiles[position];
        if (tile == 0 || decide(divides(number(tile), storage.shape[layout->order[position]]), scope) == true) continue;
        return body.push_back(filled(buffer, layout->fill));
    }
}

std::vector<Expr> Buffers::address(const std::string& tensor, std::vector<Expr> index) const {
    const Storage* storage = storage_of(tensor);
    for (int dimension = 0; storage != nullptr && dimension < std::ssize(index); ++dimension) {
        Expr& position = index[dimension];
        position =
            dimension == storage->folded ? position % storage->shape[dimension] : position - storage->origin[dimension];
    }
    const Layout* layout = layout_of(tensor);
    if (layout == nullptr) return index;
    index = laid_out(
        *layout, index, [](const Expr& position, const Expr& tile) { return position / tile; },
        [](const Expr& position, const Expr& tile) { return position % tile; });
    if (storage != nullptr) return index;

    // A waived rule lays out the caller's buffer, whose shape stays what it was.
    const std::vector<Expr> shape = laid_out_shape(*layout, plan_.tensor(tensor).shape);
    Expr offset = number(0);
    for (std::size_t dimension = 0; dimension < shape.size(); ++dimension)
        offset = offset * shape[dimension] + index[dimension];
    return {offset};
}

Expr Buffers::addressed(const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) {
        if (node->op != Op::Read || (storage_of(node->name) == nullptr && plan_.layouts.empty())) return Expr();
        std::vector<Expr> index = address(node->name, node->args);
        return index == node->args ? Expr() : read(node->name, node->type, std::move(index));
    });
}

}  // namespace loopsmith::engine
