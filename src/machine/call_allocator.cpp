#include "uprobe-count/machine/call_allocator.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace upc::machine {
namespace {

using model::Location;
using model::Term;
using model::Type;

bool has_long_array(const Type& type) {
    if (type.kind == Type::Kind::array) return type.count > 1 || has_long_array(*type.element);
    return std::ranges::any_of(type.members, [](const model::Member& member) {
        return member.type->size_bytes > 0 && has_long_array(*member.type);
    });
}

std::vector<std::optional<Location>> go_values(std::span<const Type* const> types,
                                               CallAllocator& call) {
    std::vector<std::optional<Location>> locations(types.size());
    for (std::size_t i = 0; i < types.size() && types[i]->kind != Type::Kind::opaque; ++i) {
        const auto scalars = scalars_of(*types[i]);
        if (scalars && !has_long_array(*types[i])) locations[i] = call.in_registers(*scalars);
        if (!locations[i])
            locations[i] = call.on_stack(types[i]->size_bytes, types[i]->alignment_bytes);
    }
    return locations;
}

}  // namespace

std::optional<Location> CallAllocator::in_registers(std::span<const Scalar> parts) {
    const std::size_t vectors = std::ranges::count_if(parts, &Scalar::is_vector);
    if (next_integer_ + parts.size() - vectors > places_.integers.size() ||
        next_vector_ + vectors > places_.vector_count) {
        return std::nullopt;
    }
    Location location;
    for (const Scalar& part : parts)
        model::append(location, take(part.is_vector), part.offset_bits, part.size_bits);
    return location;
}

Location CallAllocator::on_stack(std::uint64_t size_bytes, std::uint64_t alignment_bytes) {
    Term address = align_stack(alignment_bytes);
    stack_bytes_ += size_bytes;
    return model::in_memory(std::move(address));
}

Location CallAllocator::word() {
    return next_integer_ < places_.integers.size() ? take(false) : on_stack(8, 8);
}

Location CallAllocator::behind_word() {
    return model::in_memory(*model::read_bits(word(), 0, 64));
}

Term CallAllocator::align_stack(std::uint64_t alignment_bytes) {
    stack_bytes_ = (stack_bytes_ + alignment_bytes - 1) / alignment_bytes * alignment_bytes;
    return places_.stack.plus(stack_bytes_);
}

Location CallAllocator::take(bool is_vector) {
    if (!is_vector) return model::as_value(Term::of(places_.integers[next_integer_++]));
    return model::missing(model::Gap::vector_register,
                          fmt::format("{}{}", places_.vector_prefix, next_vector_++));
}

Location nth_word(const PassingPlaces& places, std::uint32_t index) {
    CallAllocator call(places);
    for (std::uint32_t i = 0; i < index; ++i) call.word();
    return call.word();
}

CallLayout lay_out_go_call(const PassingPlaces& places, const Signature& signature) {
    CallAllocator in(places);
    CallLayout layout{.parameters = go_values(signature.parameters, in)};
    PassingPlaces for_results = places;
    for_results.stack = in.align_stack(8);
    CallAllocator out(for_results);
    layout.results = go_values(signature.results, out);
    return layout;
}

CallLayout lay_out_unknown_call(const Signature& signature,
                                std::optional<Register> integer_result) {
    CallLayout layout;
    layout.parameters.resize(signature.parameters.size());
    for (const Type* type : signature.results) {
        std::optional<Location>& result = layout.results.emplace_back();
        const bool is_integer = type->is_integral() || type->kind == Type::Kind::pointer;
        if (integer_result && is_integer && type->size_bytes <= 8)
            result = model::as_value(Term::of(*integer_result));
    }
    return layout;
}

}  // namespace upc::machine
