// Splits the reading of an object into what the kernel does, the fetches, and what is left for the
// reader of the record, the recipe.
#include "recipe_builder.hpp"

#include <algorithm>

#include "go_values.hpp"
#include "string_layout.hpp"

namespace upc::values {
namespace {

using model::Formula;
using model::Fragment;
using model::Guard;
using model::Location;
using model::Operation;
using model::Term;
using model::Type;
using model::ValuePiece;

// Later strings in a struct are not read. More would crowd the site's other values out of its
// record.
constexpr std::size_t max_strings_in_value = 8;
// The word before a string helps to tell an empty one from unreadable memory. Less would prove that
// less often, and more would lengthen every record.
constexpr std::uint32_t string_lead_bytes = 8;
// Above the stack pointer lie the callers' frames. Much further up may be a hole between mappings.
constexpr std::uint64_t stack_reach_bytes = 64U << 10U;

bool cannot_be_null(const machine::Machine& machine, const Term& pointer) {
    return pointer.base == Term::Base::load_bias ||
           (pointer.base == Term::Base::reg && pointer.reg == machine.registers().stack_pointer);
}

class RecipeBuilder {
public:
    RecipeBuilder(Program& program, FetchList& fetches) : program_(program), fetches_(fetches) {}

    Result<model::Recipe> build(const Object& object) {
        const Type& type = *object.type;
        recipe_ = {.type_id = program_.type_id(type),
                   .bit_field_width = object.bit_field_width,
                   .hexadecimal = object.hexadecimal,
                   .character = object.character};
        program_.pointer_targets().expect(type, object.hexadecimal);
        for (const FollowedPointer& pointer : object.followed)
            TRY(pointer.reason.empty() ? guard(pointer.term, pointer.name) : require(pointer));
        if (object.window) {
            TRY(add_window(object.location, type, *object.window));
        } else if (const auto layout = string_layout_of(type)) {
            TRY(add_string(object.location, 0, type, *layout));
        } else if (type.kind == Type::Kind::array && type.count == 0) {
            TRY(add_unbounded_array(object));
        } else {
            const bool is_string = type.kind == Type::Kind::array && type.element->is_character;
            const std::uint64_t limit_bytes =
                is_string ? program_.string_limit_bytes() + 1 : max_value_bytes;
            TRY(add_pieces(
                model::slice(object.location, 0, std::min(object.size_bits(), limit_bytes * 8))));
            add_inner_strings(object.location, 0, type);
            add_interfaces(object.location, 0, type);
        }
        for (const MemberObject& member : object.members) add_member(member);
        return recipe_;
    }

private:
    Result<> emit(const Term& term, Formula& formula) {
        if (term.base == Term::Base::load_bias) {
            formula.push_back({Operation::load_bias});
        } else if (term.base == Term::Base::operation) {
            for (const Term& operand : term.operands) TRY(emit(operand, formula));
            formula.push_back({term.operation});
        } else if (term.base == Term::Base::reg) {
            TRY_ASSIGN(const std::uint32_t input, fetches_.add(model::Fetch::of(term.reg)));
            formula.push_back({Operation::input, input});
        } else if (term.base == Term::Base::load) {
            TRY(guard_loads(term.operands.front()));
            TRY_ASSIGN(const std::uint32_t input,
                       fetches_.add_memory(term.operands.front(), term.size_bytes));
            formula.push_back({Operation::input, input});
        }
        if (term.is_constant() || term.addend != 0)
            formula.push_back({Operation::constant, term.addend});
        if (!term.is_constant() && term.addend != 0) formula.push_back({Operation::add});
        return {};
    }

    Result<Formula> formula_of(const Term& term) {
        Formula formula;
        TRY(emit(term, formula));
        return formula;
    }

    Result<> guard(const Term& pointer, const std::string& name) {
        if (cannot_be_null(program_.machine(), pointer)) return {};
        TRY_ASSIGN(Formula formula, formula_of(pointer));
        guarded_.push_back(pointer.plus(-pointer.addend));
        if (std::ranges::find(recipe_.guards, formula, &Guard::pointer) == recipe_.guards.end()) {
            recipe_.guards.push_back({std::move(formula), name});
        }
        return {};
    }

    Result<> require(const FollowedPointer& condition) {
        Guard made{.reason = condition.reason};
        TRY_ASSIGN(made.pointer, formula_of(condition.term));
        for (const Term& number : condition.numbers) {
            TRY_ASSIGN(made.numbers.emplace_back(), formula_of(number));
        }
        recipe_.guards.push_back(std::move(made));
        return {};
    }

    // A location may hold pointers that the user never named, such as a slot of the GOT.
    Result<> guard_loads(const Term& address) {
        const Term pointer = address.plus(-address.addend);
        if (pointer.base != Term::Base::load ||
            std::ranges::find(guarded_, pointer) != guarded_.end()) {
            return {};
        }
        return guard(pointer_to_check(pointer, static_cast<std::int64_t>(address.addend)),
                     "its address");
    }

    Result<> add_memory_pieces(const Fragment& fragment, ValuePiece piece) {
        const Term address = fragment.term.plus(fragment.from_bit / 8);
        piece.from_bit = fragment.from_bit % 8;
        TRY(guard_loads(address));
        TRY_ASSIGN(const auto inputs,
                   fetches_.add_block(address, (piece.from_bit + piece.size_bits + 7) / 8));
        std::uint32_t bits_left = piece.size_bits;
        for (const std::uint32_t input : inputs) {
            piece.input = input;
            piece.size_bits =
                std::min(bits_left, fetches_.all()[input].size_bytes * 8 - piece.from_bit);
            recipe_.pieces.push_back(piece);
            bits_left -= piece.size_bits;
            piece.offset_bits += piece.size_bits;
            piece.from_bit = 0;
        }
        return {};
    }

    Result<> add_pieces(const Location& location) {
        for (const Fragment& fragment : location) {
            ValuePiece piece{.offset_bits = static_cast<std::uint32_t>(fragment.offset_bits),
                             .size_bits = static_cast<std::uint32_t>(fragment.size_bits)};
            if (fragment.kind == Fragment::Kind::memory) {
                TRY(add_memory_pieces(fragment, piece));
                continue;
            }
            if (fragment.kind == Fragment::Kind::value) {
                piece.from_bit = fragment.from_bit;
                TRY_ASSIGN(Formula formula, formula_of(fragment.term));
                if (fragment.term.base == Term::Base::reg && fragment.term.addend == 0) {
                    piece.input = formula.front().operand;
                } else {
                    piece.source = ValuePiece::Source::formula;
                    piece.formula = std::move(formula);
                }
            } else {
                piece.source = ValuePiece::Source::missing;
                piece.reason = fragment.reason();
            }
            recipe_.pieces.push_back(std::move(piece));
        }
        return {};
    }

    Result<> add_window(const Location& location, const Type& type, const Window& window) {
        if (const std::optional<Term> address = model::address_of(location);
            address && window.may_be_nowhere)
            guarded_.push_back(address->plus(-address->addend));
        if (window.start) {
            TRY_ASSIGN(recipe_.start, formula_of(*window.start));
        }
        for (const Window::Dimension& dimension : window.dimensions) {
            TRY_ASSIGN(Formula count, formula_of(dimension.count));
            TRY_ASSIGN(Formula stride_bytes, formula_of(dimension.stride_bytes));
            recipe_.dimensions.push_back({std::move(count), std::move(stride_bytes)});
        }
        TRY(add_pieces(model::slice(location, 0, window.size_bytes * 8)));
        if (window.start || window.dimensions.size() != 1) return {};
        const std::uint64_t size_bytes = type.element->size_bytes;
        if (size_bytes == 0 || window.dimensions.front().stride_bytes != Term::constant(size_bytes))
            return {};
        for (std::uint64_t at = 0; at < window.size_bytes; at += size_bytes)
            add_inner_strings(location, at * 8, *type.element);
        return {};
    }

    // One that cannot be read does not spoil the others.
    void add_member(const MemberObject& member) {
        const std::optional<Fragment> gap = member.contents.gap();
        const Result<model::Recipe> own =
            gap ? error("{}", gap->reason()) : build_recipe(member.contents, program_, fetches_);
        recipe_.members.push_back({static_cast<std::uint32_t>(member.offset_bytes),
                                   program_.type_id(*member.type),
                                   own ? *own : model::Recipe{.unavailable = own.error().message}});
    }

    static Result<Term> number_at(const Location& location, std::uint64_t offset_bits,
                                  std::uint64_t size_bits) {
        if (auto number = model::read_bits(location, offset_bits, size_bits))
            return std::move(*number);
        const Location bits = model::slice(location, offset_bits, size_bits);
        const auto gap = std::ranges::find(bits, Fragment::Kind::missing, &Fragment::kind);
        return error("{}", (gap == bits.end() ? bits.front() : *gap).reason());
    }

    // The kernel's own `string` type has no limit, and a long one costs the whole record.
    Result<> add_characters(model::StringRecipe text, const Term& address,
                            std::uint32_t limit_bytes) {
        TRY_ASSIGN(text.address, formula_of(address));
        text.lead_bytes = string_lead_bytes;
        text.limit_bytes = limit_bytes;
        const std::uint64_t with_nul_bytes = (std::uint64_t{limit_bytes} + 8) / 8 * 8;
        TRY_ASSIGN(text.inputs, fetches_.add_block(address.plus(-std::uint64_t{string_lead_bytes}),
                                                   string_lead_bytes + with_nul_bytes));
        const model::AddressRange image = program_.image_range();
        TRY_ASSIGN(Formula image_start, formula_of(Term::of(image.begin)));
        TRY_ASSIGN(Formula stack_start,
                   formula_of(Term::of(program_.machine().registers().stack_pointer)
                                  .plus(-std::uint64_t{program_.machine().red_zone_bytes()})));
        text.mapped = {{std::move(image_start), image.size()},
                       {std::move(stack_start), stack_reach_bytes}};
        recipe_.strings.push_back(std::move(text));
        return {};
    }

    // Its first byte holds the flag for a long string and, above that, a short one's length.
    Result<> add_short_libcxx_string(model::StringRecipe text, const Location& location,
                                     std::uint64_t offset_bits) {
        constexpr std::uint32_t capacity_bytes = 22;
        const auto address = model::address_of(model::slice(location, offset_bits, 8));
        if (!address) return error("optimised out");
        const Term first = Term::load(*address, 1);
        TRY_ASSIGN(text.when,
                   formula_of(Term::apply(Operation::equal,
                                          {first.extended_from(1, false), Term::constant(0)})));
        TRY_ASSIGN(text.length,
                   formula_of(Term::apply(Operation::shift_right, {first, Term::constant(1)})));
        return add_characters(std::move(text), address->plus(1),
                              std::min(capacity_bytes, program_.string_limit_bytes()));
    }

    Result<> add_string(const Location& location, std::uint64_t offset_bits, const Type& type,
                        const StringLayout& layout) {
        model::StringRecipe text{.offset_bytes = static_cast<std::uint32_t>(offset_bits / 8),
                                 .type_id = program_.type_id(type)};
        if (layout.kind == StringLayout::Kind::libcxx)
            TRY(add_short_libcxx_string(text, location, offset_bits));
        TRY_ASSIGN(const Term pointer,
                   number_at(location, offset_bits + layout.pointer_offset_bits, 64));
        if (layout.kind != StringLayout::Kind::terminated) {
            TRY_ASSIGN(const Term length,
                       number_at(location, offset_bits + layout.length_offset_bits, 64));
            TRY_ASSIGN(text.length, formula_of(length));
        }
        if (layout.is_never_null) {
            TRY_ASSIGN(Formula formula, formula_of(pointer));
            text.guards.push_back({std::move(formula), "the string's own pointer"});
        }
        return add_characters(std::move(text), pointer, program_.string_limit_bytes());
    }

    Result<> add_unbounded_array(const Object& object) {
        const std::optional<Term> address = model::address_of(object.location);
        if (!address || !object.type->element->is_character) {
            return error("an array of unknown length")
                .hint(
                    fmt::format("ask for {0}[0], or give a length as in {0}:u32[4]", object.name));
        }
        TRY(guard_loads(*address));
        return add_characters({.type_id = recipe_.type_id}, *address,
                              program_.string_limit_bytes());
    }

    // A string that does not fit the record is shown as the pointer or the struct that it is. Those
    // in a union may not be strings at all.
    void add_inner_strings(const Location& location, std::uint64_t offset_bits, const Type& type) {
        if (offset_bits >= max_value_bytes * 8 || type.size_bytes < 8 || --members_left_ < 0 ||
            recipe_.strings.size() >= max_strings_in_value) {
            return;
        }
        if (const auto layout = string_layout_of(type)) {
            const model::Recipe before = recipe_;
            const std::size_t fetch_count = fetches_.all().size();
            if (add_string(location, offset_bits, type, *layout)) return;
            recipe_ = before;
            fetches_.truncate(fetch_count);
        } else if (type.kind == Type::Kind::structure) {
            for (const model::Member& member : type.members) {
                if (member.is_virtual_base) continue;
                add_inner_strings(location, offset_bits + member.offset_bits, *member.type);
            }
        } else if (type.kind == Type::Kind::array) {
            for (std::uint64_t i = 0; i < std::min(type.count, max_value_bytes / 8); ++i) {
                add_inner_strings(location, offset_bits + i * type.element->size_bytes * 8,
                                  *type.element);
            }
        }
    }

    // One that does not fit the record is shown as its two words.
    void add_interfaces(const Location& location, std::uint64_t offset_bits, const Type& type) {
        if (offset_bits >= max_value_bytes * 8 || type.size_bytes < 16 || --members_left_ < 0)
            return;
        if (is_go_interface(type)) return add_interface(location, offset_bits, type);
        for (const model::Member& member : type.members)
            add_interfaces(location, offset_bits + member.offset_bits, *member.type);
        for (std::uint64_t i = 0;
             type.element != nullptr && i < std::min(type.count, max_value_bytes / 16); ++i)
            add_interfaces(location, offset_bits + i * type.element->size_bytes * 8, *type.element);
    }

    void add_interface(const Location& location, std::uint64_t offset_bits, const Type& type) {
        const std::optional<Term> first_word = model::read_bits(location, offset_bits, 64);
        if (!first_word) return;
        guarded_.push_back(*first_word);  // nil is no fault
        if (Result<Formula> descriptor = formula_of(go_dynamic_type(type, *first_word))) {
            recipe_.interfaces.push_back({static_cast<std::uint32_t>(offset_bits / 8),
                                          program_.type_id(type), *std::move(descriptor)});
        }
    }

    Program& program_;
    FetchList& fetches_;
    model::Recipe recipe_;
    std::vector<Term> guarded_;
    int members_left_ = 1024;
};

}  // namespace

Term pointer_to_check(const Term& pointer, std::int64_t offset) {
    // Beside a large offset the "pointer" may be an index, for which 0 is fine.
    constexpr std::int64_t lowest_program_address = 0x400000;
    return offset < lowest_program_address ? pointer : pointer.plus(offset);
}

Result<model::Recipe> build_recipe(const Object& object, Program& program, FetchList& fetches) {
    const std::size_t fetch_count = fetches.all().size();
    Result<model::Recipe> recipe = RecipeBuilder(program, fetches).build(object);
    if (!recipe) fetches.truncate(fetch_count);
    return recipe;
}

}  // namespace upc::values
