#include "go_values.hpp"

#include <algorithm>

#include "members.hpp"
#include "string_layout.hpp"
#include "uprobe-count/machine/calling_convention.hpp"
#include "uprobe-count/resolve/go_names.hpp"

namespace upc::values {
namespace {

using model::Term;
using model::Type;

bool is_go_byte_slice(const Type& type) {
    return is_go_slice(type) && type.members[0].type->pointee().size_bytes == 1;
}

bool is_ever_in_register(dwarf::Viewpoint viewpoint, dwarf::DieRef variable) {
    return std::ranges::any_of(dwarf::listed_ranges(variable), [&](model::AddressRange range) {
        viewpoint.address = range.begin;
        const model::Location there = dwarf::locate(variable, viewpoint).location;
        return !there.empty() && (there.front().kind == model::Fragment::Kind::value ||
                                  there.front().gap == model::Gap::vector_register);
    });
}

}  // namespace

model::Location unplaced_go_parts() {
    return model::missing(model::Gap::other,
                          "kept only in part, and Go's debug information does not say which");
}

model::Location whole_go_value(const dwarf::Viewpoint& viewpoint, dwarf::DieRef variable,
                               const Type& type, const dwarf::Description& description) {
    const model::Location& described = description.location;
    const auto scalars = machine::scalars_of(type);
    if (described.empty() || !scalars) return described;
    if (described.front().size_bits != model::Fragment::unbounded_bits) {
        const model::Location aligned = machine::realign_go_pieces(described, type);
        return aligned.empty() ? unplaced_go_parts() : aligned;
    }
    // No register holds two scalars, so the slot that one is spilled to does not either.
    const bool is_one_part =
        scalars->size() > 1 && described.front().kind != model::Fragment::Kind::missing &&
        !description.holds_throughout && is_ever_in_register(viewpoint, variable);
    return is_one_part ? unplaced_go_parts() : described;
}

// One with a name of its own is known only by its members. That name holds its package's.
bool is_go_slice(const Type& type) {
    const std::vector<model::Member>& members = type.members;
    return members.size() == 3 && members[0].name == "array" && members[1].name == "len" &&
           members[2].name == "cap" && members[0].type->kind == Type::Kind::pointer &&
           type.name.find_first_of("[.") != std::string::npos;
}

bool is_go_interface(const Type& type) {
    return type.name == "runtime.iface" || is_empty_go_interface(type);
}

bool is_empty_go_interface(const Type& type) {
    return type.name == "runtime.eface";
}

// One with methods points at a table of them, whose second word is that address.
Term go_dynamic_type(const Type& interface, const Term& first_word) {
    return is_empty_go_interface(interface) ? first_word : Term::load(first_word.plus(8));
}

bool read_go_bytes_as_string(Object& object, TypeStore& types) {
    if (object.type->kind == Type::Kind::pointer && object.type->name.starts_with('*')) {
        const Type& pointee = object.type->pointee();
        if (pointee.has_members() && string_layout_of(pointee)) {
            dereference(object);
            return true;
        }
        if (is_go_byte_slice(pointee)) dereference(object);
    }
    if (!is_go_byte_slice(*object.type)) return false;
    object.type = &types.keep(as_counted_string(*object.type));
    return true;
}

std::vector<spec::Access> steps_to_go_receiver(const resolve::Binary& binary,
                                               model::LinkAddress entry, const Type& passed,
                                               const Span& where) {
    const std::string copied = resolve::method_copied_into(binary, entry);
    if (copied.empty()) return {};
    const resolve::GoName method(copied);
    const resolve::GoName wrapper(binary.function_name(entry));
    const Type* type = &passed;
    const Type& holder = type->kind == Type::Kind::pointer ? type->pointee() : *type;
    if (wrapper.is_method_value || resolve::GoName(holder.name).base != wrapper.receiver) return {};

    std::vector<spec::Access> steps;
    if (wrapper.receiver != method.receiver || wrapper.package != method.package) {
        steps.push_back({.member = method.receiver, .span = where});
        const std::optional<FoundMember> embedded = find_member(holder, method.receiver);
        if (!embedded) return steps;
        type = embedded->member.type;
    }
    // A map or a channel is a pointer too, but to a struct of the runtime.
    if (type->kind == Type::Kind::pointer && !method.has_pointer_receiver &&
        type->name.starts_with('*')) {
        steps.push_back({.span = where});
    }
    return steps;
}

}  // namespace upc::values
