#include "designator.hpp"

#include <algorithm>

#include "array_view.hpp"
#include "members.hpp"
#include "stack_slots.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::values {
namespace {

using model::Operation;
using model::Term;
using model::Type;
using Inquiry = spec::Argument::Inquiry;

// A component that lies elsewhere takes about ten fields, so a narrow window has room for fewer.
constexpr std::uint64_t window_bytes_per_component = 64;
constexpr int max_indirections = 4;

Term at_least_zero(const Term& number) {
    if (number.is_constant()) return number.addend > INT64_MAX ? Term() : number;
    return Term::apply(Operation::select,
                       {Term::apply(Operation::less, {number, Term()}), Term(), number});
}

bool is_polymorphic(const Type& type) {
    return type.name.starts_with("class(") && find_member(type, "_data");
}

class Designator {
public:
    Designator(const VariableScope& scope, const Root& root, std::uint64_t window_bytes)
        : program_(scope.program()),
          viewpoint_(scope.viewpoint_of(root.local)),
          window_bytes_(window_bytes),
          object_(root.object) {
        if (root.local == nullptr || !is_fortran()) return;
        require_presence(scope);
        view_.set_last_bound_may_be_nominal(root.local->variable.kind ==
                                            dwarf::Variable::Kind::parameter);
    }

    Result<> take(const spec::Access& access) {
        const bool is_index = access.member.empty() && access.subscripts.empty();
        if (is_index && is_data_pointer(*object_.type) && view_.dimensions().empty() &&
            !array_entry(object_.type->pointee())) {
            return settle();  // *p
        }
        if (!is_index || view_.dimensions().empty()) TRY(settle());
        if (!access.member.empty()) return take_member(access);
        if (is_index && !view_.dimensions().empty()) return view_.index(object_, access);
        if (!array_entry(*object_.type)) return no_array(access.span);
        TRY(open());
        return is_index ? view_.index(object_, access) : view_.subscript(object_, access);
    }

    Result<Object> finish(const std::optional<spec::Cast>& cast, bool with_members) {
        if (cast && object_.type->kind == Type::Kind::pointer && !cast->count &&
            cast->kind != spec::Cast::Kind::string) {
            return finish_cast(cast);  // the address is what is wanted
        }
        if (view_.dimensions().empty()) TRY(settle());
        while (object_.type->kind == Type::Kind::opaque && array_entry(*object_.type)) TRY(open());
        const bool is_string = object_.type->is_character && view_.dimensions().size() == 1;
        if (cast && !(is_string && cast->kind == spec::Cast::Kind::string))
            return finish_cast(cast);
        if (is_fortran() && object_.type->name == dwarf::undescribed_fortran_type) {
            return error("the compiler does not describe the type of '{}'", object_.name)
                .note(
                    "gfortran leaves out an array of strings if it has a descriptor and their "
                    "length is not a constant")
                .hint("read it in the caller, or where an element is passed on");
        }
        if (view_.dimensions().empty()) object_.character = object_.type->is_character;
        if (with_members && is_fortran()) add_components_elsewhere();
        view_.close(object_, program_.types(),
                    is_string ? std::max(program_.string_limit_bytes(), 1U) : window_bytes_);
        return object_;
    }

    Result<Object> inquire(const spec::Argument& argument) {
        TRY(settle());
        if (view_.dimensions().empty() && !array_entry(*object_.type))
            return no_array(argument.expression);
        if (view_.dimensions().empty()) TRY(open());
        while (argument.inquiry == Inquiry::len && array_entry(*object_.type)) TRY(open());
        if (argument.inquiry == Inquiry::len && !object_.type->is_character)
            return error("'{}' is not a string", object_.name).hint("an array has a size()");
        std::span<const ArrayView::Dimension> dimensions = view_.dimensions();
        const std::size_t only = argument.inquiry == Inquiry::len ? 1 : argument.dimension;
        if (only > dimensions.size() && !dimensions.empty())
            return error("'{}' has only {}", object_.name, plural(dimensions.size(), "dimension"));
        if (only != 0 && !dimensions.empty()) dimensions = dimensions.subspan(only - 1, 1);
        const std::vector<Term> numbers = answers(argument.inquiry, dimensions);
        const Type& integer = program_.types().integer(8, true);
        const bool is_list = only == 0 && argument.inquiry != Inquiry::size;
        object_.type = is_list ? &program_.types().array(integer, dimensions.size()) : &integer;
        if (numbers.empty()) {
            view_.lose(object_);
            return object_;
        }
        object_.location.clear();
        for (std::size_t i = 0; i < numbers.size(); ++i)
            model::append(object_.location, model::as_value(numbers[i]), i * 64, 64);
        return object_;
    }

private:
    [[nodiscard]] bool is_fortran() const { return program_.source_of(*object_.type).is_fortran; }
    [[nodiscard]] dwarf::DieRef array_entry(const Type& type) const {
        return program_.source_of(type).array;
    }

    // As opposed to a procedure pointer or a c_ptr.
    [[nodiscard]] bool is_data_pointer(const Type& type) const {
        if (type.kind != Type::Kind::pointer) return false;
        const Type& target = type.pointee();
        return array_entry(target) ||
               (target.kind != Type::Kind::none && target.kind != Type::Kind::opaque);
    }

    [[nodiscard]] Diagnostic no_array(const Span& where) const {
        if (is_fortran() || object_.type->kind != Type::Kind::array) {
            return error("'{}' is not an array with bounds", object_.name)
                .at(where)
                .note("its type is " + object_.type->name);
        }
        return error("the elements of '{}' are counted from 0", object_.name)
            .at(where)
            .hint(fmt::format("write {}[0] for the first", object_.name));
    }

    [[nodiscard]] Diagnostic several_elements() const {
        return error("each element of '{}' leads somewhere else", object_.name)
            .hint("give the subscripts of one element");
    }

    // An optional argument that was left out has the address 0, or a flag if it is passed by value.
    void require_presence(const VariableScope& scope) {
        const std::optional<Term> address = model::address_of(object_.location);
        if (address && address->base != Term::Base::load_bias &&
            !frame_offset_of(object_.location, viewpoint_)) {
            require(object_, *address, "not present");
        }
        for (const char* mark : {"_", "."}) {
            const Local* flag = scope.local_named(mark + object_.name);
            const Object given = flag != nullptr ? scope.object_of(*flag) : Object();
            if (flag == nullptr || given.type->kind != Type::Kind::boolean) continue;
            if (const std::optional<Term> bits = model::read_bits(given.location, 0, 8)) {
                require(object_, *bits, "not present");
            } else {
                object_.location = model::missing(
                    model::Gap::other, "optional, and whether it is present is optimised out");
            }
        }
    }

    // Goes through pointers, and through gfortran's pair of pointers for a polymorphic variable.
    Result<> settle() {
        for (int step = 0; step < max_indirections; ++step) {
            const Type& type = *object_.type;
            const bool is_class = is_polymorphic(type);
            if (!is_class && !type.is_reference && !(is_fortran() && is_data_pointer(type))) break;
            if (!view_.dimensions().empty()) return several_elements();
            const std::string name = object_.name;
            if (is_class) {
                TRY(enter_member(object_, {.member = "_data"}));
                object_.name = name;
                continue;
            }
            view_.pin(object_);
            if (const std::optional<Term> target = model::read_bits(object_.location, 0, 64)) {
                require(object_, *target,
                        type.is_reference ? "not present" : "not allocated or associated");
            }
            dereference(object_);
        }
        return {};
    }

    [[nodiscard]] dwarf::ArrayShape shape_of(const Type& type) const {
        dwarf::ArrayShape shape = dwarf::shape_of(array_entry(type), object_.location, viewpoint_);
        if (shape.is_string && !shape.dimensions.front().count)
            shape.dimensions.front().count = deferred_length_;
        shape.is_row_major &= !is_fortran();  // whatever a unit of mixed languages says
        return shape;
    }

    Result<> open() {
        dwarf::ArrayShape shape = shape_of(*object_.type);
        if (shape.has_descriptor && !view_.dimensions().empty()) return several_elements();
        if (shape.has_descriptor) view_.pin(object_);
        const Type& element = shape.is_string ? program_.types().character()
                                              : program_.type_of(array_entry(*object_.type));
        std::optional<Term> element_bytes = Term::constant(element.size_bytes);
        if (element.kind == Type::Kind::opaque) {
            const auto inner = array_entry(element) ? shape_of(element) : dwarf::ArrayShape();
            element_bytes = inner.is_string ? inner.dimensions.front().count : std::nullopt;
        }
        view_.open(object_, std::move(shape), std::move(element_bytes));
        object_.type = &element;
        return {};
    }

    Result<> take_member(spec::Access access) {
        if (array_entry(*object_.type)) TRY(open());  // cells%id, of every cell
        view_.set_last_bound_may_be_nominal(false);
        if (!find_member(*object_.type, access.member)) access.member = lower_case(access.member);
        if (object_.type->name.starts_with("complex") &&
            (access.member == "re" || access.member == "im"))
            access.member = access.member == "re" ? "real" : "imag";
        // gfortran keeps the length of a component `character(len=:)` in a hidden one.
        deferred_length_.reset();
        if (const auto length = find_member(*object_.type, "_" + access.member + "_length")) {
            view_.pin(object_);
            deferred_length_ =
                model::read_bits(object_.location, length->member.offset_bits,
                                 std::min<std::uint64_t>(length->member.type->value_bits(), 64));
        }
        const std::string name = object_.name + (is_fortran() ? "%" : ".") + access.member;
        TRY(enter_member(object_, access));
        object_.name = name;
        return {};
    }

    // A cast reads the memory from the first element on, whatever the strides are.
    Result<Object> finish_cast(const std::optional<spec::Cast>& cast) {
        if (!view_.dimensions().empty()) object_.type = &program_.types().array(*object_.type, 0);
        view_.drop_dimensions();
        view_.pin(object_);
        return refine(object_, {}, cast, program_.types());
    }

    [[nodiscard]] bool lies_elsewhere(const Type& type) const {
        return (type.kind == Type::Kind::opaque && array_entry(type)) || is_polymorphic(type) ||
               (is_data_pointer(type) && !type.pointee().has_members());
    }

    struct Component {
        const Type* holder = nullptr;
        std::uint64_t holder_bytes = 0;  // its offset in the value
        const model::Member* member = nullptr;
    };

    void find_components_elsewhere(const Type& type, std::uint64_t at_bytes, int& budget,
                                   std::vector<Component>& found) const {
        if (--budget < 0 || at_bytes >= max_value_bytes) return;
        for (const model::Member& member : type.members) {
            if (!lies_elsewhere(*member.type)) {
                find_components_elsewhere(*member.type, at_bytes + member.offset_bits / 8, budget,
                                          found);
            } else if (!member.name.starts_with('_')) {
                found.push_back({&type, at_bytes, &member});
            }
        }
        if (type.kind != Type::Kind::array || type.element->depth == 0) return;
        for (std::uint64_t i = 0; i < type.count && budget > 0; ++i)
            find_components_elsewhere(*type.element, at_bytes + i * type.element->size_bytes,
                                      budget, found);
    }

    [[nodiscard]] Result<Object> contents_of(const Component& component) const {
        Designator inner = *this;
        inner.view_ = {};
        inner.window_bytes_ /= 4;
        inner.object_ = {object_.name, component.holder,
                         part_of(object_.location, component.holder_bytes * 8,
                                 component.holder->size_bytes * 8)};
        TRY(inner.take_member({.member = component.member->name}));
        return inner.finish({}, false);
    }

    // Of several elements it takes as many as the window could hold. The reader uses those that are
    // really there.
    void add_components_elsewhere() {
        const Type& type = *object_.type;
        const bool is_several = !view_.dimensions().empty();
        std::vector<Component> found;
        int budget = 1024;
        for (std::uint64_t at = 0; at < (is_several ? window_bytes_ : 1) && type.depth != 0;
             at += std::max<std::uint64_t>(type.size_bytes, 1))
            find_components_elsewhere(type, at, budget, found);
        if (!found.empty()) view_.pin(object_);
        for (const Component& one : found) {
            const Type* own = one.member->type;
            const Result<Object> contents =
                object_.members.size() < window_bytes_ / window_bytes_per_component
                    ? contents_of(one)
                    : error("past the limit of one value; ask for it by name");
            object_.members.push_back(
                {one.holder_bytes + one.member->offset_bits / 8, own,
                 contents ? *contents
                          : Object{object_.name, own,
                                   model::missing(model::Gap::other, contents.error().message)}});
        }
    }

    // None if one of them is not known.
    static std::vector<Term> answers(Inquiry inquiry,
                                     std::span<const ArrayView::Dimension> dimensions) {
        std::vector<Term> numbers;
        for (const auto& [lower, count, stride_bytes, is_packed] : dimensions) {
            if (!lower || (!count && inquiry != Inquiry::lbound)) return {};
            if (inquiry == Inquiry::lbound) {
                numbers.push_back(*lower);
            } else if (inquiry == Inquiry::ubound) {
                numbers.push_back(Term::apply(Operation::add, {*lower, *count}).plus(-1));
            } else if (numbers.empty()) {
                numbers.push_back(at_least_zero(*count));
            } else {
                numbers[0] = Term::apply(Operation::multiply, {numbers[0], at_least_zero(*count)});
            }
        }
        return numbers;
    }

    Program& program_;
    dwarf::Viewpoint viewpoint_;
    std::uint64_t window_bytes_;
    Object object_;
    ArrayView view_;
    std::optional<Term> deferred_length_;
};

}  // namespace

bool is_designator(const VariableScope& scope, const Root& root, const spec::Argument& argument) {
    const auto has_subscripts = [](const spec::Access& one) { return !one.subscripts.empty(); };
    return argument.inquiry != Inquiry::none || std::ranges::any_of(root.path, has_subscripts) ||
           scope.program().source_of(*root.object.type).is_fortran;
}

Result<Object> follow_designator(const VariableScope& scope, const Root& root,
                                 const spec::Argument& argument, std::uint64_t window_bytes) {
    Designator designator(scope, root, window_bytes);
    for (const spec::Access& access : root.path) TRY(designator.take(access));
    if (argument.inquiry == Inquiry::none) return designator.finish(argument.cast, true);
    TRY_ASSIGN(Object answer, designator.inquire(argument));
    return refine(std::move(answer), {}, argument.cast, scope.program().types());
}

}  // namespace upc::values
