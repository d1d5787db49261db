// DWARF gives each bound of an array as a constant, as a variable that the compiler keeps for it,
// or as an expression over the array's descriptor.
#include "uprobe-count/dwarf/array_shape.hpp"

#include <algorithm>

#include "declarations.hpp"
#include "expression.hpp"
#include "type_layouts.hpp"

namespace upc::dwarf {
namespace {

using model::Gap;
using model::Location;
using model::Operation;
using model::Term;

class ShapeReader {
public:
    ShapeReader(Dwarf_Die type, const Location& object, Viewpoint viewpoint)
        : type_(type), viewpoint_(std::move(viewpoint)), shape_{.data = object} {
        viewpoint_.object = &object;
    }

    ArrayShape read() && {
        if (has_attribute(type_, DW_AT_data_location)) read_descriptor();
        if (tag_of(type_) == DW_TAG_string_type) {
            shape_.is_string = true;
            shape_.dimensions.push_back({Term::constant(1), string_length()});
        } else if (has_attribute(type_, DW_AT_rank)) {
            shape_.data = model::missing(
                Gap::other, "of assumed rank, which leaves open how many bounds to fetch");
        } else {
            read_dimensions();
        }
        return std::move(shape_);
    }

private:
    std::optional<Term> number_in(const Location& location, std::uint64_t size_bytes) {
        const std::uint64_t bits = std::clamp<std::uint64_t>(size_bytes, 1, 8) * 8;
        if (const std::optional<Term> number = model::read_bits(location, 0, bits))
            return number->extended_from(bits, true);
        if (!shape_.gap) shape_.gap = location;
        return std::nullopt;
    }

    std::optional<Term> value_of_variable(Dwarf_Die variable) {
        const std::optional<Dwarf_Die> type = plain_type_of(variable);
        return number_in(locate_helper(variable, viewpoint_),
                         type ? unsigned_of(*type, DW_AT_byte_size).value_or(8) : 8);
    }

    std::optional<Term> number(Dwarf_Die die, unsigned attribute) {
        if (!has_attribute(die, attribute)) return std::nullopt;
        if (const auto constant = constant_of(die, attribute)) return Term::constant(*constant);
        if (const auto variable = reference_of(die, attribute)) return value_of_variable(*variable);
        Viewpoint viewpoint = viewpoint_;
        viewpoint.wants_number = true;
        return number_in(describe(die, attribute, viewpoint, 0).location, 8);
    }

    // An expression gives the place of the length, and not the length.
    std::optional<Term> string_length() {
        const std::optional<std::uint64_t> size_bytes = unsigned_of(type_, DW_AT_byte_size);
        if (!has_attribute(type_, DW_AT_string_length))
            return size_bytes > 0U ? std::optional(Term::constant(*size_bytes)) : std::nullopt;
        if (const auto variable = reference_of(type_, DW_AT_string_length))
            return value_of_variable(*variable);
        return number_in(
            describe(type_, DW_AT_string_length, viewpoint_, 0).location,
            unsigned_of(type_, DW_AT_string_length_byte_size).value_or(size_bytes.value_or(8)));
    }

    void read_descriptor() {
        shape_.has_descriptor = true;
        const std::optional<Term> data = number(type_, DW_AT_data_location);
        shape_.data = data ? model::in_memory(*data) : shape_.gap.value_or(Location());
        if (has_attribute(type_, DW_AT_allocated)) {
            shape_.exists = number(type_, DW_AT_allocated);
            shape_.absence = "not allocated";
        } else if (has_attribute(type_, DW_AT_associated)) {
            shape_.exists = number(type_, DW_AT_associated);
            shape_.absence = "not associated";
        } else {
            // An allocatable that has no elements may be passed for an optional argument.
            shape_.exists = data;
            shape_.absence = tag_of(type_) == DW_TAG_string_type ? "not allocated" : "not present";
        }
    }

    ArrayShape::Dimension dimension(Dwarf_Die range) {
        ArrayShape::Dimension made{.lower = number(range, DW_AT_lower_bound),
                                   .count = number(range, DW_AT_count),
                                   .stride_bytes = number(range, DW_AT_byte_stride),
                                   .is_packed = !has_attribute(range, DW_AT_byte_stride)};
        if (const auto usual = default_lower_bound(range);
            usual && !has_attribute(range, DW_AT_lower_bound)) {
            made.lower = Term::constant(*usual);
        }
        const std::optional<Term> upper = number(range, DW_AT_upper_bound);
        if (upper && made.lower)
            made.count = Term::apply(Operation::subtract, {*upper, *made.lower}).plus(1);
        if (shape_.has_descriptor && made.is_packed) complete_from_c_descriptor(made);
        return made;
    }

    // flang 19 leaves out the stride, which follows the count in its descriptors as it does in
    // ISO_Fortran_binding.h. And it gives an assumed-shape array the lower bound of the caller's.
    void complete_from_c_descriptor(ArrayShape::Dimension& made) const {
        if (!string_of(unit_of(type_), DW_AT_producer).starts_with("GNU")) {
            made.is_packed = false;
            if (made.count && made.count->base == Term::Base::load)
                made.stride_bytes = Term::load(made.count->operands.front().plus(8));
            if (!has_attribute(type_, DW_AT_allocated) && !has_attribute(type_, DW_AT_associated))
                made.lower = Term::constant(1);
        }
    }

    void read_dimensions() {
        for (const Dwarf_Die range : Children(type_)) {
            if (shape_.dimensions.size() == max_rank) break;
            shape_.dimensions.push_back(dimension(range));
        }
        shape_.is_row_major = !is_column_major(type_);
        if (shape_.is_row_major) std::ranges::reverse(shape_.dimensions);
    }

    Dwarf_Die type_;
    Viewpoint viewpoint_;
    ArrayShape shape_;
};

}  // namespace

ArrayShape shape_of(DieRef type, const Location& object, Viewpoint viewpoint) {
    return ShapeReader(die_of(type), object, std::move(viewpoint)).read();
}

}  // namespace upc::dwarf
