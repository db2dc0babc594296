// The members of Module that look at the IR.

#include <mlir/Dialect/Linalg/IR/LinalgInterfaces.h>
#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Operation.h>

#include "oracles/mlir/api/module.h"

namespace loopsmith::mlir_target {
namespace {

using llvm::dyn_cast;

void describe_element(mlir::Type element, ValueType& type) {
    type.is_index = element.isIndex();
    std::optional<Scalar> scalar;
    if (type.is_index || element.isSignlessInteger()) {
        scalar = scalar_of(false, type.is_index ? 64 : element.getIntOrFloatBitWidth());
    } else if (element.isFloat()) {
        scalar = scalar_of(true, element.isF64() ? 64 : 32);
        if (!element.isF32() && !element.isF64()) type.stood_for = element.getAbstractType().getName();
    }
    if (scalar) type.element = *scalar;
    if (!scalar) type.kind = ValueType::Kind::Other;
}

ValueType copy_type(mlir::Type from) {
    using Kind = ValueType::Kind;
    ValueType type;
    const auto shaped = dyn_cast<mlir::ShapedType>(from);
    if (shaped && !shaped.hasRank()) return type;
    if (!shaped) {
        type.kind = Kind::Scalar;
    } else if (const auto memref = dyn_cast<mlir::MemRefType>(from)) {
        llvm::SmallVector<std::int64_t> strides;
        if (mlir::succeeded(memref.getStridesAndOffset(strides, type.offset))) type.kind = Kind::Memref;
        type.strides.assign(strides.begin(), strides.end());
    } else if (const auto vector = dyn_cast<mlir::VectorType>(from)) {
        if (!vector.isScalable()) type.kind = Kind::Vector;
    } else {
        type.kind = Kind::Tensor;
    }
    if (shaped) type.shape = shaped.getShape().vec();
    mlir::Type element = shaped ? shaped.getElementType() : from;
    // A memref of vectors counts as one with their dimensions too.
    if (const auto lanes = dyn_cast<mlir::VectorType>(element);
        lanes && type.kind == Kind::Memref && shaped.hasStaticShape()) {
        for (const std::int64_t extent : lanes.getShape()) {
            for (std::int64_t& stride : type.strides) stride *= extent;
            type.shape.push_back(extent);
            type.strides.push_back(1);
        }
        element = lanes.getElementType();
    }
    describe_element(element, type);
    return type;
}

AffineTerm copy_term(mlir::AffineExpr from, unsigned dimensions) {
    using Kind = AffineTerm::Kind;
    if (const auto constant = dyn_cast<mlir::AffineConstantExpr>(from)) return {Kind::Constant, constant.getValue()};
    if (const auto dimension = dyn_cast<mlir::AffineDimExpr>(from)) return {Kind::Input, dimension.getPosition()};
    if (const auto symbol = dyn_cast<mlir::AffineSymbolExpr>(from))
        return {Kind::Input, dimensions + symbol.getPosition()};
    const auto binary = llvm::cast<mlir::AffineBinaryOpExpr>(from);
    AffineTerm term{Kind::Add};
    term.args.push_back(copy_term(binary.getLHS(), dimensions));
    term.args.push_back(copy_term(binary.getRHS(), dimensions));
    switch (from.getKind()) {
        case mlir::AffineExprKind::Mul: term.kind = Kind::Mul; break;
        case mlir::AffineExprKind::Mod: term.kind = Kind::Mod; break;
        case mlir::AffineExprKind::FloorDiv: term.kind = Kind::FloorDiv; break;
        case mlir::AffineExprKind::CeilDiv: term.kind = Kind::CeilDiv; break;
        default: break;
    }
    return term;
}

void add_cell(const llvm::APInt& value, Attribute& to) {
    const auto cell = value.getBitWidth() == 1 ? value.zext(64) : value.sextOrTrunc(64);
    to.cells.push_back(cell.getSExtValue());
}

void add_cell(llvm::APFloat value, Attribute& to) {
    bool inexact = false;
    value.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &inexact);
    to.cells.push_back(value.bitcastToAPInt().getSExtValue());
    to.is_float = true;
}

template <typename Number>
void add_cells(mlir::DenseElementsAttr dense, Attribute& to) {
    for (const Number& number : dense.getValues<Number>()) {
        add_cell(number, to);
        if (dense.isSplat()) return;
    }
}

Attribute copy_attribute(mlir::Attribute from) {
    Attribute to;
    if (const auto integer = dyn_cast<mlir::IntegerAttr>(from)) {
        add_cell(integer.getValue(), to);
    } else if (const auto real = dyn_cast<mlir::FloatAttr>(from)) {
        add_cell(real.getValue(), to);
    } else if (const auto longs = dyn_cast<mlir::DenseI64ArrayAttr>(from)) {
        to.cells = longs.asArrayRef().vec();
    } else if (const auto ints = dyn_cast<mlir::DenseI32ArrayAttr>(from)) {
        to.cells.assign(ints.asArrayRef().begin(), ints.asArrayRef().end());
    } else if (const auto flags = dyn_cast<mlir::DenseBoolArrayAttr>(from)) {
        to.cells.assign(flags.asArrayRef().begin(), flags.asArrayRef().end());
    } else if (const auto integers = dyn_cast<mlir::DenseIntElementsAttr>(from)) {
        add_cells<llvm::APInt>(integers, to);
    } else if (const auto reals = dyn_cast<mlir::DenseFPElementsAttr>(from)) {
        add_cells<llvm::APFloat>(reals, to);
    } else if (const auto map = dyn_cast<mlir::AffineMapAttr>(from)) {
        for (const mlir::AffineExpr result : map.getValue().getResults()) {
            to.map.push_back(copy_term(result, map.getValue().getNumDims()));
        }
    } else if (const auto array = dyn_cast<mlir::ArrayAttr>(from)) {
        for (const mlir::Attribute item : array) to.items.push_back(copy_attribute(item));
    } else if (const auto dictionary = dyn_cast<mlir::DictionaryAttr>(from)) {
        for (const mlir::NamedAttribute entry : dictionary) {
            to.items.push_back({.text = entry.getName().str(), .items = {copy_attribute(entry.getValue())}});
        }
    } else if (const auto string = dyn_cast<mlir::StringAttr>(from)) {
        to.text = string.str();
    } else if (const auto symbol = dyn_cast<mlir::FlatSymbolRefAttr>(from)) {
        to.text = symbol.getValue().str();
    } else if (!llvm::isa<mlir::UnitAttr, mlir::TypeAttr>(from)) {
        llvm::raw_string_ostream stream(to.text);
        from.print(stream);
    }
    return to;
}

std::vector<bool> reductions_of(mlir::linalg::LinalgOp structured) {
    std::vector<bool> reductions;
    for (const auto kind : structured.getIteratorTypesArray()) {
        reductions.push_back(kind == mlir::utils::IteratorType::reduction);
    }
    return reductions;
}

class TreeBuilder {
public:
    Tree build(mlir::Operation* module) && {
        tree_.top = copy_block(module->getRegion(0).front());
        link(tree_.top, nullptr);
        return std::move(tree_);
    }

private:
    void link(Block& block, const Block* place) {
        for (Node& node : block.nodes) {
            node.block = place;
            for (const ValueId result : node.results) tree_.values[result].definition = &node;
            for (Block& region : node.regions) link(region, &region);
        }
    }

    ValueId id_of(mlir::Value value) {
        const auto [entry, is_new] = ids_.try_emplace(value, tree_.values.size());
        if (is_new) tree_.values.push_back({copy_type(value.getType())});
        return entry->second;
    }

    Block copy_block(mlir::Block& from) {
        Block block;
        for (const mlir::Value argument : from.getArguments()) block.arguments.push_back(id_of(argument));
        for (mlir::Operation& op : from) block.nodes.push_back(copy_op(op));
        return block;
    }

    Node copy_op(mlir::Operation& op) {
        Node node{.name = op.getName().getStringRef()};
        if (const auto place = dyn_cast<mlir::FileLineColLoc>(op.getLoc())) {
            node.line = static_cast<int>(place.getLine());
        }
        for (const mlir::Value operand : op.getOperands()) {
            node.operands.push_back(id_of(operand));
            ++tree_.values[node.operands.back()].uses;
        }
        for (const mlir::Value result : op.getResults()) node.results.push_back(id_of(result));
        copy_attributes(op, node);
        for (mlir::Region& region : op.getRegions()) {
            node.regions.push_back(region.empty() ? Block() : copy_block(region.front()));
        }
        return node;
    }

    static void copy_attributes(mlir::Operation& op, Node& node) {
        if (auto structured = dyn_cast<mlir::linalg::LinalgOp>(op)) {
            const auto reductions = reductions_of(structured);
            node.attributes.emplace_back("indexing_maps", copy_attribute(structured.getIndexingMaps()));
            node.attributes.emplace_back("reductions", Attribute{.cells = {reductions.begin(), reductions.end()}});
        }
        mlir::NamedAttrList attributes(op.getRawDictionaryAttrs());
        if (op.getPropertiesStorageSize() != 0) op.getName().populateInherentAttrs(&op, attributes);
        for (const mlir::NamedAttribute attribute : attributes) {
            const std::string_view name = attribute.getName().getValue();
            // Every arithmetic op has one of these. They are slow to print, and we never set them.
            if (name == "fastmath" || name == "overflowFlags") continue;
            node.attributes.emplace_back(name, copy_attribute(attribute.getValue()));
        }
    }

    Tree tree_;
    llvm::DenseMap<mlir::Value, ValueId> ids_;
};

TaggedOp describe(mlir::Operation* op) {
    TaggedOp facts{.name = op->getName().getStringRef()};
    if (auto structured = dyn_cast<mlir::linalg::LinalgOp>(op)) {
        const auto extents = structured.getStaticLoopRanges();
        facts.extents.assign(extents.begin(), extents.end());
        facts.reductions = reductions_of(structured);
        facts.indexing = structured.getIndexingMaps().getAsOpaquePointer();
    } else if (op->getNumResults() == 1) {
        facts.extents = copy_type(op->getResult(0).getType()).shape;
        facts.reductions.resize(facts.extents.size());
    }
    for (mlir::Operation* parent = op->getParentOp(); parent != nullptr; parent = parent->getParentOp()) {
        for (const mlir::NamedAttribute tag : parent->getRawDictionaryAttrs()) {
            facts.enclosing_tags.emplace_back(tag.getName().getValue());
        }
    }
    return facts;
}

}  // namespace

std::vector<TaggedOp> Module::tagged(std::string_view tag) const {
    const auto name = mlir::StringAttr::get(operation_->getContext(), tag);
    std::vector<TaggedOp> found;
    operation_->walk([&](mlir::Operation* op) {
        if (op->getDiscardableAttr(name)) found.push_back(describe(op));
    });
    return found;
}

std::vector<TaggedOp> Module::structured_ops() const {
    std::vector<TaggedOp> found;
    operation_->walk([&](mlir::linalg::LinalgOp op) { found.push_back(describe(op)); });
    return found;
}

int Module::count(std::string_view prefix) const {
    int found = 0;
    operation_->walk([&](mlir::Operation* op) { found += op->getName().getStringRef().starts_with(prefix) ? 1 : 0; });
    return found;
}

Tree Module::tree() const { return TreeBuilder().build(operation_); }

}  // namespace loopsmith::mlir_target
