// DWARF tells where rustc put each field, but not what it then made of the whole. That follows from
// the fields, by rules that nothing promises but that have changed little:
//
// - A struct is like its one field that has a size, or is a pair if it has two that are scalars.
// - An enum whose tag hides in an impossible value of one variant is like that variant, if no other
//   has data.
// - Any other enum is a pair of its tag and its data, if each variant has at most one scalar, and
//   those are alike.
#include "rust_layout.hpp"

#include <algorithm>
#include <span>

#include "uprobe-count/model/tagged_union.hpp"

namespace upc::values {
namespace {

using model::Member;
using model::Type;
using RustKind = RustLayout::Kind;
using Primitive = RustScalar::Primitive;

// Up to this version, Result<i32, u32> and Result<usize, &T> are no pairs. 1.78 makes them so.
constexpr std::uint32_t last_without_mixed_pairs = 77;
// Before this one, a pair that holds a 128-bit integer takes three or four registers.
constexpr std::uint32_t first_without_wide_pairs = 85;

bool holds_only_flags(const model::Enumerators& enumerators) {
    return std::ranges::all_of(enumerators, [](const model::Enumerator& one) {
        return one.number == 0 || one.number == 1;
    });
}

RustScalar rust_scalar_of(const Type& type) {
    RustScalar scalar{.size_bits = type.size_bytes * 8};
    if (type.is_signed) scalar.primitive = Primitive::signed_integer;
    if (type.kind == Type::Kind::pointer) scalar.primitive = Primitive::pointer;
    if (type.kind == Type::Kind::floating) scalar.primitive = Primitive::floating;
    scalar.is_flag =
        type.size_bytes == 1 && (type.kind == Type::Kind::boolean ||
                                 (type.enumerators && holds_only_flags(*type.enumerators)));
    return scalar;
}

std::vector<Member> sized_fields(const Type& type) {
    std::vector<Member> fields = type.members;
    std::erase_if(fields, [](const Member& field) {
        return field.type->size_bytes == 0 && field.type->kind != Type::Kind::opaque;
    });
    std::ranges::sort(fields, {}, &Member::offset_bits);
    return fields;
}

// Tuples and the pointers to slices and traits, which can have no `repr`.
bool is_built_in(const Type& type) {
    return type.name.find_first_of("(&*") == 0 || type.name.starts_with("alloc::boxed::Box<");
}

// The state of a suspended function looks like an enum, and is always memory.
bool is_coroutine(const Type& type) {
    return type.name.starts_with('{') && model::is_tagged_union(type);
}

class RustLayouts {
public:
    explicit RustLayouts(std::uint32_t version) : version_(version) {}

    RustLayout of(const Type& type) {
        if (type.kind == Type::Kind::opaque || type.kind == Type::Kind::none || --budget_ < 0)
            return {};
        if (type.size_bytes == 0) return {RustKind::scalars};
        if (type.kind == Type::Kind::array || is_coroutine(type)) return {RustKind::memory};
        if (!type.has_members()) return {RustKind::scalars, {rust_scalar_of(type)}};
        if (model::is_tagged_union(type)) return of_enum(type);
        if (type.kind == Type::Kind::union_type && sized_fields(type).size() > 1) return {};
        RustLayout layout = of_fields(type);
        layout.may_be_memory |= !is_built_in(type);
        return layout;
    }

private:
    RustLayout of_field(const Member& field) {
        RustLayout layout = of(*field.type);
        for (RustScalar& scalar : layout.scalars) scalar.offset_bits += field.offset_bits;
        return layout;
    }

    // The scalars stand for the whole only if it has no more room or alignment than they need.
    [[nodiscard]] RustLayout fitted(RustLayout layout, const Type& whole) const {
        std::uint64_t end_bits = 0;
        std::uint64_t alignment_bits = 8;
        const auto aligned = [](std::uint64_t bits, std::uint64_t to) {
            return (bits + to - 1) / to * to;
        };
        for (const RustScalar& scalar : layout.scalars) {
            if (scalar.size_bits > 64 && layout.scalars.size() > 1)
                return {version_ >= first_without_wide_pairs ? RustKind::memory
                                                             : RustKind::unknown};
            if (scalar.offset_bits != aligned(end_bits, scalar.size_bits))
                return {RustKind::memory};
            end_bits = scalar.offset_bits + scalar.size_bits;
            alignment_bits = std::max(alignment_bits, scalar.size_bits);
        }
        const bool fits = whole.size_bytes * 8 == aligned(end_bits, alignment_bits) &&
                          whole.alignment_bytes * 8ULL <= alignment_bits;
        return fits ? layout : RustLayout{RustKind::memory};
    }

    RustLayout of_fields(const Type& type) {
        const std::vector<Member> fields = sized_fields(type);
        std::uint32_t alignment_bytes = 1;
        for (const Member& field : fields) {
            if (field.type->kind == Type::Kind::opaque) return {};
            alignment_bytes = std::max(alignment_bytes, field.type->alignment_bytes);
        }
        // It may be a short SIMD vector, which no register returns.
        if (type.alignment_bytes > alignment_bytes && type.size_bytes <= 8) return {};
        if (fields.size() > 2) return {RustKind::memory};
        RustLayout all{RustKind::scalars};
        for (const Member& field : fields) {
            const RustLayout own = of_field(field);
            if (own.kind != RustKind::scalars) return {own.kind};
            all.scalars.insert(all.scalars.end(), own.scalars.begin(), own.scalars.end());
            all.may_be_memory |= own.may_be_memory;
        }
        return all.scalars.size() > 2 ? RustLayout{RustKind::memory} : fitted(all, type);
    }

    RustLayout of_enum(const Type& type) {
        const Member& tag = type.members.front();
        const model::Enumerators& numbered = *tag.type->enumerators;
        const auto variants = std::span(type.members).subspan(1);
        const auto untagged = std::ranges::find_if(variants, [&](const Member& variant) {
            return std::ranges::count(numbered, variant.name, &model::Enumerator::name) == 0;
        });
        if (untagged == variants.end()) return with_own_tag(type, variants);
        const auto has_data = [](const Member& variant) {
            return !sized_fields(*variant.type).empty();
        };
        if (std::ranges::count_if(variants, has_data) > 1) return {RustKind::memory};
        RustLayout layout = of_fields(*untagged->type);
        for (RustScalar& scalar : layout.scalars)
            scalar.is_flag &= scalar.offset_bits != tag.offset_bits || holds_only_flags(numbered);
        return layout;
    }

    RustLayout with_own_tag(const Type& type, std::span<const Member> variants) {
        RustLayout all = of_field(type.members.front());
        for (const Member& variant : variants) {
            const std::vector<Member> fields = sized_fields(*variant.type);
            if (fields.empty()) continue;
            const RustLayout own = of_field(fields.front());
            if (own.kind == RustKind::unknown) return {};
            if (fields.size() > 1 || own.scalars.size() != 1) return {RustKind::memory};
            const RustScalar& data = own.scalars.front();
            if (all.scalars.size() == 1) all.scalars.push_back(data);
            RustScalar& common = all.scalars.back();
            const bool is_mixed = common.primitive != data.primitive;
            const bool may_mix = version_ > last_without_mixed_pairs &&
                                 std::max(common.primitive, data.primitive) != Primitive::floating;
            if (common.offset_bits != data.offset_bits || common.size_bits != data.size_bits ||
                (is_mixed && !may_mix))
                return {RustKind::memory};
            common.is_flag &= data.is_flag;
            all.may_be_memory |= own.may_be_memory || is_mixed;
        }
        return fitted(all, type);
    }

    std::uint32_t version_;
    int budget_ = 4096;  // enums of enums could describe millions of fields
};

}  // namespace

RustLayout rust_layout_of(const Type& type, std::uint32_t version) {
    return RustLayouts(version).of(type);
}

}  // namespace upc::values
