#include "array_view.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::values {
namespace {

using model::Gap;
using model::Operation;
using model::Term;

// Keeps a guess within the offsets that the kernel takes, and its arithmetic from overflowing.
constexpr std::int64_t max_guess_bytes = std::int64_t{1} << 30U;

Term difference(Term left, Term right) {
    return Term::apply(Operation::subtract, {std::move(left), std::move(right)});
}

Term product(const Term& left, const Term& right) {
    if (left == Term::constant(0) || right == Term::constant(1)) return left;
    return left == Term::constant(1) ? right : Term::apply(Operation::multiply, {left, right});
}

std::optional<std::int64_t> constant_in(const std::optional<Term>& term) {
    if (!term || !term->is_constant()) return std::nullopt;
    return static_cast<std::int64_t>(term->addend);
}

std::string with_constants(std::string text, std::span<const Term> numbers) {
    for (const Term& number : numbers) {
        text.replace(text.find("{}"), 2,
                     number.is_constant() ? std::to_string(*constant_in(number)) : "?");
    }
    return text;
}

}  // namespace

Term is_position_in(const Term& position, const Term& count) {
    return product(Term::apply(Operation::less, {Term::constant(-1), position}),
                   Term::apply(Operation::less, {position, count}));
}

void require(Object& object, const Term& term, std::string reason, std::vector<Term> numbers) {
    if (!term.is_constant()) {
        object.followed.push_back({term, "", std::move(reason), std::move(numbers)});
    } else if (term.addend == 0) {
        object.location = model::missing(Gap::other, with_constants(std::move(reason), numbers));
    }
}

struct ArrayView::Selection {
    Term offset_bytes;
    std::int64_t guess_bytes = 0;
    Term is_inside = Term::constant(1);
    bool is_known = true;
    bool is_innermost = true;
    std::vector<Dimension> left;
};

void ArrayView::open(Object& object, dwarf::ArrayShape shape, std::optional<Term> element_bytes) {
    if (shape.exists) require(object, *shape.exists, std::string(shape.absence));
    object.location = std::move(shape.data);
    name_ = object.name;
    rank_ = shape.dimensions.size();
    is_row_major_ = shape.is_row_major;
    element_bytes_ =
        std::clamp<std::int64_t>(constant_in(element_bytes).value_or(0), 0, max_guess_bytes);
    if (shape.gap) gap_ = std::move(shape.gap);

    std::optional<Term> inner_bytes = std::move(element_bytes);
    for (Dimension& dimension : shape.dimensions) {
        if (dimension.is_packed) dimension.stride_bytes = inner_bytes;
        inner_bytes.reset();
        if (dimension.stride_bytes && dimension.count)
            inner_bytes = product(*dimension.stride_bytes, *dimension.count);
    }
    dimensions_.insert(dimensions_.begin(), shape.dimensions.begin(), shape.dimensions.end());

    if (is_row_major_) std::ranges::reverse(shape.dimensions);
    std::vector<std::string> ranges;
    bounds_.clear();
    for (const Dimension& dimension : shape.dimensions) {
        ranges.emplace_back(!dimension.lower ? "*" : dimension.count ? "{}:{}" : "{}:*");
        if (dimension.lower) bounds_.push_back(*dimension.lower);
        if (dimension.lower && dimension.count) {
            bounds_.push_back(
                Term::apply(Operation::add, {*dimension.lower, *dimension.count}).plus(-1));
        }
    }
    bounds_text_ = "(" + join(ranges, ",") + ")";
}

void ArrayView::lose(Object& object) const {
    if (object.location.size() == 1 &&
        object.location.front().kind == model::Fragment::Kind::missing)
        return;
    const model::Fragment why = gap_ && !gap_->empty() ? gap_->front() : model::Fragment();
    object.location =
        model::missing(Gap::other, gap_ ? "of a size that is " + why.reason()
                                        : "of a size that the compiler does not describe");
    object.workaround =
        fmt::format("ask for elements whose place does not depend on it, as in {}(1:4{})", name_,
                    rank_ > 1 ? ",1" : "");
}

void ArrayView::choose(const Dimension& dimension, const spec::Subscript& subscript, Term lower,
                       Selection& selection) const {
    const auto position_of = [&](std::int64_t index) {
        const Term position = difference(Term::constant(index), lower);
        const bool is_nominal = last_bound_may_be_nominal_ &&
                                dimension.count == Term::constant(1) && dimension.is_packed &&
                                &dimension == &dimensions_[rank_ - 1];
        const Term count = is_nominal ? Term::constant(INT64_MAX)
                                      : dimension.count.value_or(Term::constant(INT64_MAX));
        const Term is_inside = is_position_in(position, count);
        selection.is_inside =
            is_inside == Term::constant(0) ? is_inside : product(selection.is_inside, is_inside);
        return position;
    };
    const Term first = subscript.first ? position_of(*subscript.first) : Term::constant(0);
    if (subscript.is_range) {
        const std::optional<Term> end =
            subscript.last ? position_of(*subscript.last).plus(1) : dimension.count;
        selection.left.push_back({Term::constant(1),
                                  end ? std::optional(difference(*end, first)) : std::nullopt,
                                  dimension.stride_bytes, false});
        if (subscript.first && subscript.last)
            selection.left.back().count = Term::constant(*subscript.last - *subscript.first + 1);
    }
    const bool is_innermost = std::exchange(selection.is_innermost, false);
    if (first == Term::constant(0)) return;
    selection.is_known &= dimension.stride_bytes.has_value();
    selection.offset_bytes = Term::apply(
        Operation::add,
        {selection.offset_bytes, product(first, dimension.stride_bytes.value_or(Term()))});
    const std::int64_t position = constant_in(first).value_or(*subscript.first - 1);
    const std::int64_t stride_bytes =
        constant_in(dimension.stride_bytes).value_or(is_innermost ? element_bytes_ : 0);
    selection.guess_bytes = std::min(
        selection.guess_bytes + std::clamp<std::int64_t>(position, 0, max_guess_bytes) *
                                    std::clamp<std::int64_t>(stride_bytes, 0, max_guess_bytes),
        max_guess_bytes);
}

void ArrayView::move(Object& object, const Selection& selection) {
    const std::optional<Term> data = model::address_of(object.location);
    const std::optional<std::int64_t> exact = constant_in(selection.offset_bytes);
    if (!selection.is_known || (!exact && !data)) return lose(object);
    if (!data) {
        const std::uint64_t far_bytes = model::Fragment::unbounded_bits / 16;
        object.location =
            part_of(object.location, std::min<std::uint64_t>(*exact, far_bytes) * 8, far_bytes * 8);
        return;
    }
    object.location = model::in_memory(data->plus(exact.value_or(selection.guess_bytes)));
    if (exact) return;
    const Term bytes = selection.offset_bytes.plus(-selection.guess_bytes);
    if (shift_) {
        shift_->bytes = Term::apply(Operation::add, {shift_->bytes, bytes});
        return;
    }
    shift_ = {bytes, *data,
              fmt::format("finding it in {}{} takes arithmetic that the kernel cannot do", name_,
                          bounds_text_),
              bounds_};
}

Result<> ArrayView::select(Object& object, const spec::Access& access, std::size_t first,
                           std::span<const spec::Subscript> subscripts, bool counts_from_zero) {
    Selection selection{.is_innermost = first == 0};
    for (std::size_t i = 0; i < subscripts.size(); ++i) {
        const Dimension& dimension = dimensions_[first + i];
        selection.is_known &= counts_from_zero || dimension.lower;
        choose(dimension, subscripts[i],
               counts_from_zero ? Term() : dimension.lower.value_or(Term()), selection);
    }
    const std::string outside = fmt::format("outside the bounds of {}{}", name_, bounds_text_);
    object.name += access.span.covered();
    if (selection.is_known && selection.is_inside == Term::constant(0))
        return error("'{}' is {}", object.name, with_constants(outside, bounds_)).at(access.span);
    if (selection.is_known) require(object, selection.is_inside, outside, bounds_);
    move(object, selection);
    const auto begin = dimensions_.begin() + static_cast<std::ptrdiff_t>(first);
    dimensions_.insert(dimensions_.erase(begin, begin + std::ssize(subscripts)),
                       selection.left.begin(), selection.left.end());
    return {};
}

Result<> ArrayView::subscript(Object& object, const spec::Access& access) {
    if (rank_ == 0) return {};  // its rank is assumed, and it has no value
    std::vector<spec::Subscript> subscripts = access.subscripts;
    if (subscripts.size() != rank_) {
        return error("'{}' takes {}", object.name, plural(rank_, "subscript")).at(access.span);
    }
    if (is_row_major_) std::ranges::reverse(subscripts);
    return select(object, access, 0, subscripts, false);
}

Result<> ArrayView::index(Object& object, const spec::Access& access) {
    if (dimensions_.empty()) return {};
    const spec::Subscript position{.first = access.index};
    return select(object, access, dimensions_.size() - 1, {&position, 1}, true);
}

void ArrayView::pin(Object& object) {
    if (!shift_) return;
    require(object, Term::apply(Operation::equal, {shift_->bytes, Term()}), shift_->reason,
            shift_->bounds);
    shift_.reset();
}

// Near the start of an array all elements share one window, which is fetched once.
void ArrayView::open_window(Object& object, std::uint64_t limit_bytes) {
    const std::optional<Term> address = model::address_of(object.location);
    const std::uint64_t first_bytes = std::max<std::uint64_t>(object.type->size_bytes, 1);
    if (!address || first_bytes > limit_bytes / 2) return pin(object);
    const std::uint64_t guess_bytes = address->addend - shift_->data.addend;
    const std::uint64_t lead_bytes = guess_bytes <= limit_bytes / 2 ? guess_bytes : limit_bytes / 4;
    const Term start = shift_->bytes.plus(lead_bytes);
    require(object, is_position_in(start, Term::constant(limit_bytes - first_bytes + 1)),
            shift_->reason, shift_->bounds);
    object.location = model::in_memory(address->plus(-lead_bytes));
    object.window = {limit_bytes, start};
}

void ArrayView::close(Object& object, TypeStore& types, std::uint64_t limit_bytes) {
    if (shift_) open_window(object, limit_bytes);
    if (dimensions_.empty()) return;
    Window window = object.window.value_or(Window{object.type->size_bytes});
    for (const Dimension& dimension : dimensions_) {
        const std::optional<std::int64_t> count = constant_in(dimension.count);
        const std::optional<std::int64_t> stride_bytes = constant_in(dimension.stride_bytes);
        const auto limit = static_cast<std::int64_t>(limit_bytes);
        const bool is_small =
            count >= 0 && count <= limit && stride_bytes >= 0 && stride_bytes <= limit;
        window.size_bytes +=
            is_small ? std::max<std::int64_t>(*count - 1, 0) * *stride_bytes : limit_bytes;
        object.type = &types.array(*object.type, is_small ? *count : 0);
        if (!dimension.count || !dimension.stride_bytes) lose(object);
        window.dimensions.insert(
            window.dimensions.begin(),
            {dimension.count.value_or(Term()), dimension.stride_bytes.value_or(Term())});
    }
    window.size_bytes = std::clamp<std::uint64_t>(window.size_bytes, 1, limit_bytes);
    object.window = std::move(window);
}

}  // namespace upc::values
