#include "oracles/halide/bindings.h"

#include <algorithm>
#include <functional>

namespace loopsmith::halide {

bool Scope::has(const std::string& name) const {
    const auto found = depth_.find(name);
    return found != depth_.end() && found->second > 0;
}

std::string Scope::find(const std::string& name) const {
    if (!has(name)) throw Unknown{"the name " + name};
    return name + std::string(depth_.at(name) - 1, '\'');
}

std::string part_name(const std::string& func, std::size_t part, bool tuple) {
    return tuple ? func + "." + std::to_string(part) : func;
}

Bindings::Bindings(const Interface& interface, const ExternalBuffers& external)
    : external_(external), origin_(literal(interface.origin)) {
    for (const Size& size : interface.program.sizes) {
        sizes_.emplace(size_variable(size.name).name, variable(size.name));
        variables.reserve(size.name);
    }
    for (const auto& [name, tensor] : external) {
        buffers.reserve(tensor->name);
        origins[tensor->name].assign(tensor->shape.size(), origin_);
    }
}

Expr Bindings::value(const std::string& name, Type type) const {
    if (variables.has(name)) {
        std::string ours = variables.find(name);
        if (unlifted.contains(ours)) throw Unknown{"the value of " + name};
        return variable(std::move(ours), type);
    }
    if (const auto size = sizes_.find(name); size != sizes_.end()) return size->second;
    // Until buffers are unpacked, their shapes are free names such as f.extent.0.
    const std::size_t dot = name.rfind('.');
    if (dot == std::string::npos || dot + 2 != name.size()) throw Unknown{"the name " + name};
    return measure(name.substr(0, name.rfind('.', dot - 1)), name.substr(0, dot), name.back() - '0');
}

bool Bindings::has_buffer(const std::string& name) const { return external_.contains(name) || buffers.has(name); }

std::string Bindings::buffer(const std::string& name) const {
    const auto found = external_.find(name);
    return found != external_.end() ? found->second->name : buffers.find(name);
}

std::vector<Expr> Bindings::indices(const std::string& our_buffer, std::vector<Expr> site) const {
    const auto origin = origins.find(our_buffer);
    if (origin == origins.end() || origin->second.size() != site.size()) throw Unknown{"a ring buffer"};
    std::ranges::transform(site, origin->second, site.begin(), std::bind_front(binary, Op::Sub));
    std::ranges::reverse(site);
    return site;
}

// Our buffers are dense. Halide counts dimensions from the innermost.
Expr Bindings::measure(const std::string& name, const std::string& field, std::int64_t position) const {
    const auto found = external_.find(name);
    if (found == external_.end() || position < 0 || position >= std::ssize(found->second->shape)) throw Unknown{field};
    const std::vector<Expr>& shape = found->second->shape;
    const auto dimension = shape.end() - 1 - position;
    if (field.ends_with("min")) return origin_;
    if (field.ends_with("extent")) return *dimension;
    if (field.ends_with("max")) return binary(Op::Add, *dimension, literal(origin_->value - 1));
    if (!field.ends_with("stride")) throw Unknown{field};
    Expr stride = literal(1);
    for (auto inner = dimension + 1; inner != shape.end(); ++inner) stride = binary(Op::Mul, stride, *inner);
    return stride;
}

}  // namespace loopsmith::halide
