#include "uprobe-count/dwarf/type_reader.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <unordered_map>

#include "declarations.hpp"
#include "definitions.hpp"
#include "special_members.hpp"
#include "type_layouts.hpp"
#include "uprobe-count/model/tagged_union.hpp"

namespace upc::dwarf {
namespace {

using model::Member;
using model::Type;

// Nothing for a virtual base, whose place is read from the object.
std::optional<std::uint64_t> byte_offset_of(Dwarf_Die member) {
    Dwarf_Attribute attribute;
    if (dwarf_attr(&member, DW_AT_data_member_location, &attribute) == nullptr) return 0;
    if (const auto offset = unsigned_of(member, DW_AT_data_member_location)) return offset;
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    if (dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1 &&
        ops->atom == DW_OP_plus_uconst) {
        return ops->number;
    }
    return std::nullopt;
}

Type enumeration(Dwarf_Die die, const Type& underlying) {
    std::vector<std::pair<std::string_view, std::uint64_t>> written;
    bool is_signed = underlying.is_signed || unsigned_of(die, DW_AT_encoding) == DW_ATE_signed;
    for (const Dwarf_Die child : Children(die)) {
        const auto bits = constant_of(child, DW_AT_const_value);
        if (tag_of(child) != DW_TAG_enumerator || !bits) continue;
        written.emplace_back(name_of(child), *bits);
        is_signed |= underlying.kind == Type::Kind::none && static_cast<std::int64_t>(*bits) < 0;
    }
    Type type = model::integer_type(
        unsigned_of(die, DW_AT_byte_size).value_or(underlying.size_bytes), is_signed);
    if (type.kind == Type::Kind::opaque || type.size_bytes > 8) return model::opaque_type("");
    model::Enumerators enumerators;
    const std::uint64_t unused_bits = 64 - type.size_bytes * 8;
    for (const auto& [name, bits] : written) {
        const std::uint64_t top = bits << unused_bits;
        enumerators.push_back(
            {std::string(name), is_signed
                                    ? model::Integer{static_cast<std::int64_t>(top) >> unused_bits}
                                    : model::Integer{top >> unused_bits}});
    }
    type.kind = Type::Kind::enumeration;
    type.enumerators = std::make_shared<const model::Enumerators>(std::move(enumerators));
    return type;
}

}  // namespace

class TypeReader::Contents {
public:
    Contents(const DebugInfo& debug, const machine::Machine& machine)
        : debug_(debug), machine_(machine) {}

    const Type& type_of(Dwarf_Die entity) {
        // A type may lie in a unit that states no language, or that of several.
        if (const SourceLanguage language = written_language_of(entity);
            depth_ == 0 && language != SourceLanguage::unstated) {
            language_ = language;
        }
        const std::optional<Dwarf_Die> die = plain_type_of(entity);
        Dwarf_Attribute attribute;
        if (die) return type_at(*die);
        const bool is_dangling = dwarf_attr_integrate(&entity, DW_AT_type, &attribute) != nullptr &&
                                 !reference_of(entity, DW_AT_type);
        return is_dangling ? damaged_ : void_;
    }

    const Type& type_at(Dwarf_Die die) {
        if (depth_ > nesting_limit) return damaged_;
        // A type that contains itself finds `damaged_`.
        const auto [entry, is_new] = known_.emplace(die.addr, &damaged_);
        if (!is_new) return *entry->second;
        ++depth_;
        const bool is_understood = has_understood_layout(die, language_);
        Type type = is_understood ? convert(die) : model::opaque_type("");
        --depth_;
        const int tag = tag_of(die);
        if (is_fortran() && tag != DW_TAG_base_type) {
            type.name = spell_fortran_type(die);
        } else if (type.name.empty() || type.kind == Type::Kind::pointer) {
            type.name = spell_type(die);
        }
        const bool has_bounds =
            is_understood && (tag == DW_TAG_array_type || tag == DW_TAG_string_type) &&
            (is_fortran() ||
             (language_ == SourceLanguage::other && type.kind == Type::Kind::array));
        const Type& kept = keep(std::move(type));
        if (is_fortran() || has_bounds)
            sources_[&kept] = {is_fortran(), has_bounds ? ref_of(die) : DieRef()};
        return *(known_[die.addr] = &kept);
    }

    [[nodiscard]] TypeSource source_of(const Type& type) const {
        const auto found = sources_.find(&type);
        return found != sources_.end() ? found->second : TypeSource();
    }

private:
    const Type& keep(Type type) {
        type.padding_bits = machine_.padding_bits_of(type);
        return owned_.emplace_back(std::move(type));
    }

    [[nodiscard]] bool is_fortran() const { return language_ == SourceLanguage::fortran; }

    Type convert(Dwarf_Die die) {
        switch (tag_of(die)) {
        case DW_TAG_base_type: return number(die);
        case DW_TAG_enumeration_type: return enumeration(die, type_of(die));
        case DW_TAG_pointer_type:
        case DW_TAG_reference_type:
        case DW_TAG_rvalue_reference_type: return pointer(die);
        case DW_TAG_array_type: return array(die);
        case DW_TAG_string_type: return fixed_string(die);
        case DW_TAG_subrange_type: return subrange(die);
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type: return is_declaration(die) ? declared_record(die) : record(die);
        case DW_TAG_ptr_to_member_type: return member_pointer(die);
        case DW_TAG_unspecified_type:
            return name_of(die) == "decltype(nullptr)" ? model::pointer_to(void_)
                                                       : model::opaque_type("");
        case DW_TAG_subroutine_type:  // Go's func is a pointer, and has a size
            return unsigned_of(die, DW_AT_byte_size) == 8 ? model::pointer_to(void_)
                                                          : model::opaque_type("");
        default: return model::opaque_type("");
        }
    }

    Type number(Dwarf_Die die) {
        const std::uint64_t size = unsigned_of(die, DW_AT_byte_size).value_or(0);
        const std::uint64_t encoding = unsigned_of(die, DW_AT_encoding).value_or(0);
        if (size == 0) return {.kind = Type::Kind::structure};  // Rust's ()
        // The name is all that tells the two formats of 16 bytes apart.
        const std::string_view name = name_of(die);
        const bool is_quadruple = name.find("128") != std::string_view::npos ||
                                  (is_fortran() && !name.ends_with("(kind=10)"));
        if (encoding == DW_ATE_complex_float) return complex(size / 2, is_quadruple);
        Type type =
            model::integer_type(size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
        type.name = name_of(die);
        if (type.kind == Type::Kind::opaque) return type;
        if (encoding == DW_ATE_float && size == 16 && is_fortran() && is_quadruple)
            type.name = "real128";
        if (encoding == DW_ATE_float) type.kind = Type::Kind::floating;
        if (encoding == DW_ATE_boolean) type.kind = Type::Kind::boolean;
        type.is_character = size == 1 && (type.name == "char" || type.name == "char8_t" ||
                                          type.name == "character(kind=1)");
        return type;
    }

    Type complex(std::uint64_t part_bytes, bool is_quadruple) {
        Type part = model::integer_type(part_bytes, false);
        if (part.kind == Type::Kind::opaque) return part;
        part.kind = Type::Kind::floating;
        part.name = part_bytes == 4 ? "float" : part_bytes == 8 ? "double" : "long double";
        if (part_bytes == 16 && is_quadruple) part.name = "_Float128";
        const Type& kept = keep(std::move(part));
        return structure("complex " + kept.name, 2 * part_bytes,
                         {{"real", &kept, 0}, {"imag", &kept, part_bytes * 8}});
    }

    static Type structure(std::string name, std::uint64_t size_bytes, std::vector<Member> members) {
        Type type{.kind = Type::Kind::structure,
                  .name = std::move(name),
                  .size_bytes = size_bytes,
                  .members = std::move(members)};
        model::finish_members(type);
        return type;
    }

    Type pointer(Dwarf_Die die) {
        Type type = model::pointer_to(void_);
        type.is_reference = tag_of(die) != DW_TAG_pointer_type;
        type.pointee = [this, die, language = language_]() -> const Type& {
            if (depth_ == 0) language_ = language;
            return type_of(die);
        };
        return type;
    }

    // One whose length is not a constant is opaque, as an array is whose bounds are not.
    Type fixed_string(Dwarf_Die die) {
        const std::uint64_t length = unsigned_of(die, DW_AT_byte_size).value_or(0);
        if (length == 0 || has_attribute(die, DW_AT_string_length) ||
            has_attribute(die, DW_AT_data_location))
            return model::opaque_type("");
        return model::array_of(keep(model::character_type()), length);
    }

    Type subrange(Dwarf_Die die) {
        const Type& base = type_of(die);
        const bool is_same =
            base.is_integral() &&
            unsigned_of(die, DW_AT_byte_size).value_or(base.size_bytes) == base.size_bytes;
        return is_same ? base : model::opaque_type("");
    }

    Type member_pointer(Dwarf_Die die) {
        const Type& offset = keep(model::integer_type(8, true));
        const auto target = plain_type_of(die);
        if (!target || tag_of(*target) != DW_TAG_subroutine_type) return offset;
        return structure(
            "", 16,
            {{"function", &keep(model::pointer_to(void_)), 0}, {"adjustment", &offset, 64}});
    }

    Type array(Dwarf_Die die) {
        if ((is_fortran() || language_ == SourceLanguage::other) && !has_fixed_shape(die))
            return model::opaque_type("");
        const Type* element = &type_of(die);
        const std::vector<std::uint64_t> counts = dimensions_of(die);
        for (std::size_t i = counts.size() - 1; i > 0; --i) {
            if (counts[i] == 0) return model::opaque_type("");  // the stride is not a constant
            element = &keep(model::array_of(*element, counts[i]));
        }
        Type type = model::array_of(*element, counts.front());
        type.is_vector = flag_of(die, DW_AT_GNU_vector);
        if (type.is_vector)
            type.alignment_bytes = std::clamp<std::uint64_t>(type.size_bytes, 1, 64);
        return type;
    }

    Member member(Dwarf_Die die) {
        const std::optional<std::uint64_t> offset_bytes = byte_offset_of(die);
        const bool is_base = tag_of(die) == DW_TAG_inheritance;
        Member member{
            .name = std::string(name_of(die)),
            .type = &type_of(die),
            .offset_bits = offset_bytes.value_or(0) * 8,
            .width_bits = static_cast<std::uint32_t>(unsigned_of(die, DW_AT_bit_size).value_or(0)),
            .is_base = is_base,
            .is_virtual_base = !offset_bytes,
            .is_artificial = flag_of(die, DW_AT_artificial) && name_of(die).starts_with("_vptr")};
        // It decides where a struct is passed, and clang declares it for the member alone.
        if (unsigned_of(die, DW_AT_alignment) >= 16U && member.type->alignment_bytes < 16 &&
            language_ != SourceLanguage::rust) {
            Type aligned = *member.type;
            aligned.alignment_bytes = 16;
            member.type = &keep(std::move(aligned));
        }
        if (is_fortran()) {
            // An extended type begins with a component that has its parent's name.
            member.is_base =
                member.offset_bits == 0 && member.type->name == "type(" + member.name + ")";
            member.is_artificial = member.name.starts_with('_') && member.name.ends_with("_length");
        }
        if (const auto bits = unsigned_of(die, DW_AT_data_bit_offset)) {
            member.offset_bits = *bits;
        } else if (const auto from_top = constant_of(die, DW_AT_bit_offset)) {
            // Before DWARF 5, it counts from the top of a storage unit.
            const std::uint64_t unit =
                unsigned_of(die, DW_AT_byte_size).value_or(member.type->size_bytes);
            member.offset_bits += unit * 8 - *from_top - member.width_bits;
        }
        return member;
    }

    // That of a 128-bit tag is a block of bytes.
    static std::optional<std::uint64_t> number_of_variant(Dwarf_Die variant) {
        Dwarf_Attribute value;
        Dwarf_Block block;
        if (dwarf_formblock(dwarf_attr(&variant, DW_AT_discr_value, &value), &block) != 0)
            return constant_of(variant, DW_AT_discr_value);
        std::array<std::uint64_t, 2> halves{};
        if (block.length != sizeof halves) return std::nullopt;
        std::memcpy(halves.data(), block.data, sizeof halves);
        return halves[1] == 0 ? std::optional(halves[0]) : std::nullopt;
    }

    Member tag_member(model::Enumerators names, std::uint64_t size_bytes,
                      std::uint64_t offset_bits) {
        for (model::Enumerator& name : names)
            name.number &= (model::Integer{1} << size_bytes * 8) - 1;
        Type tags = model::integer_type(size_bytes, false);
        tags.kind = Type::Kind::enumeration;
        tags.enumerators = std::make_shared<const model::Enumerators>(std::move(names));
        return {std::string(model::tag_member_name), &keep(std::move(tags)), offset_bits};
    }

    bool add_variants(Dwarf_Die part, Type& type) {
        const std::optional<Dwarf_Die> discriminant = reference_of(part, DW_AT_discr);
        model::Enumerators names;
        std::vector<Member> variants;
        std::vector<Member> impossible;
        for (Dwarf_Die variant : Children(part)) {
            Dwarf_Die data;
            if (tag_of(variant) != DW_TAG_variant || dwarf_child(&variant, &data) != 0) continue;
            const Member read = member(data);
            (!discriminant && is_impossible_variant(variant) ? impossible : variants)
                .push_back(read);
            if (const auto number = number_of_variant(variant))
                names.push_back({read.name, *number});
        }
        if (discriminant) {
            const Member tag = member(*discriminant);
            // The low half of a wider tag decides, if each variant has a number that fits it.
            if (!tag.type->is_integral() ||
                (tag.type->size_bytes > 8 && names.size() != variants.size()))
                return false;
            type.members.push_back(tag_member(std::move(names),
                                              std::min<std::uint64_t>(tag.type->size_bytes, 8),
                                              tag.offset_bits));
        } else if (variants.size() > 1) {
            return false;
        } else if (!variants.empty() && !impossible.empty()) {
            type.members.push_back(tag_member({}, 1, 0));
            variants.insert(variants.end(), impossible.begin(), impossible.end());
        }
        type.members.insert(type.members.end(), variants.begin(), variants.end());
        return true;
    }

    Type record(Dwarf_Die die) {
        Type type{.kind = tag_of(die) == DW_TAG_union_type ? Type::Kind::union_type
                                                           : Type::Kind::structure,
                  .size_bytes = unsigned_of(die, DW_AT_byte_size).value_or(0),
                  .alignment_bytes = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
                      unsigned_of(die, DW_AT_alignment).value_or(1), 1, 4096))};
        for (const Dwarf_Die child : Children(die)) {
            const int tag = tag_of(child);
            if (tag == DW_TAG_variant_part && !add_variants(child, type))
                return model::opaque_type("");
            if (tag == DW_TAG_inheritance || (tag == DW_TAG_member && !is_declaration(child))) {
                type.members.push_back(member(child));
            }
            // Since Rust 1.82 its own pointer is one to bytes.
            if (tag == DW_TAG_template_type_parameter && name_of(child) == "T" &&
                name_of(die).starts_with("Vec<"))
                type.pointee = [this, child]() -> const Type& { return type_of(child); };
        }
        if (is_fortran()) restore_tail_padding(die, type);
        model::finish_members(type);
        const auto passing = unsigned_of(die, DW_AT_calling_convention);
        type.is_non_trivial = passing ? *passing == DW_CC_pass_by_reference
                                      : type.is_non_trivial || has_non_trivial_functions(die);
        return type;
    }

    // clang leaves a class to the unit that defines its constructor or instantiates its template.
    Type declared_record(Dwarf_Die die) {
        const std::string name = scope_prefix_of(die) + std::string(name_of(die));
        constexpr std::string_view string_class =
            "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        if (name == string_class) return library_string(die);
        if (name == std::string(string_class) + "::_Alloc_hider") {
            return structure(
                "_Alloc_hider", 8,
                {{"_M_p", &keep(model::pointer_to(keep(model::character_type()))), 0}});
        }
        if (!definitions_) definitions_.emplace(debug_);
        const std::vector<Dwarf_Die> found = definitions_->distinct(name);
        if (found.size() == 1) return type_at(found[0]);
        return model::opaque_type(
            found.empty() ? "" : spell_type(die) + ", which is defined in several ways,");
    }

    // That unit is in libstdc++, whose ABI fixes the layout.
    Type library_string(Dwarf_Die die) {
        const Type& character = keep(model::character_type());
        Type type = structure(std::string(name_of(die)), 32,
                              {{"_M_p", &keep(model::pointer_to(character)), 0},
                               {"_M_string_length", &keep(model::integer_type(8, false)), 64},
                               {"_M_local_buf", &keep(model::array_of(character, 16)), 128}});
        type.is_non_trivial = true;
        return type;
    }

    const DebugInfo& debug_;
    const machine::Machine& machine_;
    std::deque<Type> owned_;
    std::unordered_map<void*, const Type*> known_;
    std::unordered_map<const Type*, TypeSource> sources_;
    SourceLanguage language_ = SourceLanguage::unstated;  // of what is being read
    std::optional<Definitions> definitions_;
    const Type void_{.name = "void"};
    const Type damaged_ = model::opaque_type("a type with damaged DWARF");
    int depth_ = 0;
};

TypeReader::TypeReader(const DebugInfo& debug, const machine::Machine& machine)
    : contents_(std::make_unique<Contents>(debug, machine)) {}
TypeReader::~TypeReader() = default;

TypeSource TypeReader::source_of(const Type& type) const {
    return contents_->source_of(type);
}

const Type& TypeReader::type_of(DieRef entity) {
    return contents_->type_of(die_of(entity));
}

const Type& TypeReader::type_at(DieRef type) {
    return contents_->type_at(die_of(type));
}

}  // namespace upc::dwarf
