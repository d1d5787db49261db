// The elements of an array with bounds of its own, and what subscripts leave of them.
//
// The kernel adds only constants to a pointer, and an element's offset may depend on bounds and
// strides in a descriptor. So the offset is guessed, as for a contiguous array that counts from 1,
// and the record also gets what is needed to work out the true one. The reader then picks the
// element from a window of memory around the guess. Where the element holds a pointer to be
// followed, the guess has to be right. Otherwise the value is unavailable, and shows the bounds.
#pragma once

#include "object.hpp"
#include "uprobe-count/dwarf/array_shape.hpp"

namespace upc::values {

// Whether it is from 0 to count - 1.
model::Term is_position_in(const model::Term& position, const model::Term& count);
// Adds the condition that `term` is not 0.
void require(Object& object, const model::Term& term, std::string reason,
             std::vector<model::Term> numbers = {});

// It goes with an object, which stands for the first of the elements.
class ArrayView {
public:
    using Dimension = dwarf::ArrayShape::Dimension;

    // Empty unless the object stands for several elements. The closest-packed comes first.
    [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }

    // Moves the object from an array to its first element, whose type the caller sets.
    void open(Object& object, dwarf::ArrayShape shape, std::optional<model::Term> element_bytes);
    // For the array that was opened last, in the order of the source.
    Result<> subscript(Object& object, const spec::Access& access);
    // Before assumed sizes, a last bound of 1 was the way to declare an argument's.
    void set_last_bound_may_be_nominal(bool may_be) { last_bound_may_be_nominal_ = may_be; }
    // [N], which counts from 0 in the outermost dimension, as the value is shown.
    Result<> index(Object& object, const spec::Access& access);

    // Requires that the guess was right, so that the object is where its location says.
    void pin(Object& object);
    void drop_dimensions() { dimensions_.clear(); }
    // Makes the object all the elements. Its window takes at most `limit_bytes`.
    void close(Object& object, TypeStore& types, std::uint64_t limit_bytes);
    // Makes the object unavailable, for want of a bound.
    void lose(Object& object) const;

private:
    // How far the true place is from the guessed one.
    struct Shift {
        model::Term bytes;
        model::Term data;  // the array's first element
        std::string reason;
        std::vector<model::Term> bounds;
    };

    struct Selection;
    Result<> select(Object& object, const spec::Access& access, std::size_t first,
                    std::span<const spec::Subscript> subscripts, bool counts_from_zero);
    void choose(const Dimension& dimension, const spec::Subscript& subscript, model::Term lower,
                Selection& selection) const;
    void move(Object& object, const Selection& selection);
    void open_window(Object& object, std::uint64_t limit_bytes);

    std::vector<Dimension> dimensions_;
    std::optional<Shift> shift_;
    bool last_bound_may_be_nominal_ = false;

    // Of the array that was opened last.
    std::string name_;
    std::size_t rank_ = 0;
    bool is_row_major_ = false;
    std::uint64_t element_bytes_ = 0;  // 0 unless it is a constant
    std::string bounds_text_;          // "u({}:{},{}:*)"
    std::vector<model::Term> bounds_;
    std::optional<model::Location> gap_;
};

}  // namespace upc::values
