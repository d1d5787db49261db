// The kernel reads a fixed amount, so it records a window at the pointer whatever the length is,
// and the reader of the record cuts that short.
#include "sequences.hpp"

#include <algorithm>

#include "go_values.hpp"
#include "string_layout.hpp"
#include "uprobe-count/model/sequence.hpp"

namespace upc::values {
namespace {

using model::Operation;
using model::Term;
using model::Type;

// Each word is a read of its own for the kernel, and a fault where the collection is empty.
constexpr std::uint64_t usual_window_bytes = 128;
constexpr std::uint64_t min_shown_elements = 4;
constexpr std::uint64_t max_shown_elements = 64;
constexpr std::size_t max_sequences_in_value = 8;

struct SequenceLayout {
    model::Member pointer;
    model::Member length;
    const Type* element = nullptr;
};

std::optional<SequenceLayout> sequence_layout_of(const Type& type) {
    if (!model::is_sequence(type) && !is_go_slice(type)) return std::nullopt;
    const auto pointer = first_pointer_in(type);
    const auto length = first_length_in(type);
    if (!pointer || !length) return std::nullopt;
    const Type& element = type.pointee ? type.pointee() : pointer->type->pointee();
    if (element.size_bytes == 0) return std::nullopt;
    return {{*pointer, *length, &element}};
}

// A slice in Go is shown as its three words, which conditions and stored recordings name.
bool is_shown_as_elements(const Type& type) {
    return model::is_sequence(type) && has_elements(type);
}

Object word_of(const Object& object, const model::Member& member) {
    return {object.name, member.type, part_of(object.location, member.offset_bits, 64)};
}

void gather_sequences(const Object& whole, const Type& type, std::uint64_t offset_bits, int& budget,
                      std::vector<MemberObject>& found) {
    if (--budget < 0 || offset_bits >= max_value_bytes * 8 || type.size_bytes < 16 ||
        found.size() == max_sequences_in_value || string_layout_of(type)) {
        return;
    }
    if (is_shown_as_elements(type)) {
        found.push_back(
            {offset_bits / 8,
             &type,
             {whole.name, &type, part_of(whole.location, offset_bits, type.value_bits())}});
    } else if (type.kind == Type::Kind::structure) {
        for (const model::Member& member : type.members)
            gather_sequences(whole, *member.type, offset_bits + member.offset_bits, budget, found);
    } else if (type.kind == Type::Kind::array) {
        for (std::uint64_t i = 0; i < type.count && budget > 0; ++i) {
            gather_sequences(whole, *type.element, offset_bits + i * type.element->size_bytes * 8,
                             budget, found);
        }
    }
}

void view_own_elements(Object& object, TypeStore& types) {
    const Type& element = element_of(*object.type);
    view_elements(
        object, element,
        std::clamp(usual_window_bytes / element.size_bytes, min_shown_elements, max_shown_elements),
        types);
}

}  // namespace

bool has_elements(const Type& type) {
    return sequence_layout_of(type).has_value();
}

const Type& element_of(const Type& type) {
    return *sequence_layout_of(type)->element;
}

void point_at_elements(Object& object, std::uint64_t index, TypeStore& types) {
    const SequenceLayout layout = *sequence_layout_of(*object.type);
    const Object length = word_of(object, layout.length);
    object.location = word_of(object, layout.pointer).location;
    object.type = &types.keep(model::pointer_to(*layout.element));
    if (const std::optional<Term> count = model::read_bits(length.location, 0, 64)) {
        const Term last_index = Term::constant(std::min<std::uint64_t>(index, INT64_MAX));
        object.followed.push_back({.term = Term::apply(Operation::less, {last_index, *count}),
                                   .reason = "past the length of {}",
                                   .numbers = {*count}});
    }
}

void view_elements(Object& object, const Type& element, std::uint64_t limit, TypeStore& types) {
    const SequenceLayout layout = *sequence_layout_of(*object.type);
    const Object pointer = word_of(object, layout.pointer);
    const Object length = word_of(object, layout.length);
    const std::optional<Term> address = model::read_bits(pointer.location, 0, 64);
    std::optional<Term> count = model::read_bits(length.location, 0, 64);
    object.type = &types.array(element, 0);
    if (!address || !count) {
        const model::Fragment gap = (address ? length : pointer).gap().value_or(model::Fragment{});
        object.location = model::missing(gap.gap, gap.detail);
        return;
    }
    // An empty one points at nothing, which is no fault.
    constexpr std::uint64_t any_good_address = 1U << 20U;
    object.followed.push_back(
        {Term::apply(Operation::select, {*count, *address, Term::constant(any_good_address)}),
         "the pointer to its elements"});
    if (element.size_bytes != layout.element->size_bytes) {
        const Term bytes =
            Term::apply(Operation::multiply, {*count, Term::constant(layout.element->size_bytes)});
        count = Term::apply(Operation::divide, {bytes, Term::constant(element.size_bytes)});
    }
    limit = std::clamp<std::uint64_t>(max_value_bytes / element.size_bytes, 1, limit);
    object.location = model::in_memory(*address);
    object.window = {.size_bytes = std::min(limit * element.size_bytes, max_value_bytes),
                     .dimensions = {{*count, Term::constant(element.size_bytes)}},
                     .may_be_nowhere = true};
}

void show_elements(Object& object, TypeStore& types) {
    if (object.window) return;
    if (is_shown_as_elements(*object.type)) return view_own_elements(object, types);
    std::vector<MemberObject> found;
    int budget = 1024;
    gather_sequences(object, *object.type, 0, budget, found);
    for (MemberObject& member : found) {
        view_own_elements(member.contents, types);
        object.members.push_back(std::move(member));
    }
}

}  // namespace upc::values
