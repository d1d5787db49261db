// rustc returns one scalar or two in the first result registers of their kinds, any other value of
// up to a word in the first integer register, and the rest in memory that the caller provides.
//
// Three things that DWARF does not show can make it otherwise: `extern "C"`, a `repr` attribute,
// and the compiler's version (1.48 to 1.60 return any two words in registers). Wherever one of them
// would matter, the code has to show which way it is.
#include "rust_results.hpp"

#include <algorithm>
#include <array>

#include "dropped_results.hpp"
#include "rust_layout.hpp"

namespace upc::values {
namespace {

using model::Fragment;
using model::Location;
using model::Term;
using model::Type;

// None if C would not return it in registers.
Location in_registers_of_c(const machine::Machine& machine, const Type& type) {
    const Location location =
        machine.lay_out_call(machine::Convention::standard, {.results = {&type}})
            .results.front()
            .value_or(Location{});
    const auto is_register = [](const Fragment& fragment) {
        return fragment.kind == Fragment::Kind::value ||
               fragment.gap == model::Gap::vector_register;
    };
    return std::ranges::any_of(location, is_register) ? location : Location{};
}

// The first two result registers of a kind, as the halves of one value.
Location result_registers(const machine::Machine& machine, Type::Kind kind) {
    Type word = model::integer_type(8, false);
    word.kind = kind;
    Type pair{.kind = Type::Kind::structure,
              .size_bytes = 16,
              .members = {{"", &word, 0}, {"", &word, 64}}};
    model::finish_members(pair);
    return in_registers_of_c(machine, pair);
}

class RustResultFinder {
public:
    RustResultFinder(Program& program, const CompiledFunction& function, const Type& type,
                     machine::RegisterSet parameter_registers)
        : program_(program),
          function_(function),
          type_(type),
          parameter_registers_(parameter_registers),
          integers_(result_registers(program.machine(), Type::Kind::integer)),
          as_in_c_(in_registers_of_c(program.machine(), type)) {}

    [[nodiscard]] std::optional<ResultLocation> find() const {
        const std::uint32_t version = function_.traits.rustc_version;
        if (version == 0 && (type_.has_members() || type_.kind == Type::Kind::array))
            return std::nullopt;
        const RustLayout layout = rust_layout_of(type_, version);
        if (layout.kind == RustLayout::Kind::scalars) {
            if (std::optional<Location> location = as_scalars(layout)) return {{*location}};
        }
        if (type_.size_bytes > 8) return larger_than_a_word(layout);
        if (layout.kind != RustLayout::Kind::memory) return std::nullopt;
        const Location word = model::slice(integers_, 0, type_.size_bytes * 8);
        const bool is_certain =
            as_in_c_.empty() ? takes_no_address() : agrees_with_c(word) || fills(word.back());
        return is_certain ? std::optional(ResultLocation{word}) : std::nullopt;
    }

private:
    [[nodiscard]] bool fills(const Fragment& part) const {
        return part.kind == Fragment::Kind::value &&
               is_seen_to_return(program_, function_, part.term.reg);
    }

    [[nodiscard]] bool takes_no_address() const {
        const machine::Registers& roles = program_.machine().registers();
        return std::ranges::all_of(
            std::array{roles.result_address, roles.first_argument}, [&](model::Register reg) {
                const bool may_be_address = reg == roles.result_address || function_.is_local;
                return !may_be_address || parameter_registers_.contains(reg) ||
                       !function_.reads_incoming(program_.binary(), reg);
            });
    }

    [[nodiscard]] bool agrees_with_c(const Location& location) const {
        return std::ranges::all_of(location, [&](const Fragment& part) {
            if (part.kind != Fragment::Kind::value || part.term.is_constant()) return true;
            return model::read_bits(as_in_c_, part.offset_bits, part.size_bits) ==
                   model::read_bits(location, part.offset_bits, part.size_bits);
        });
    }

    [[nodiscard]] std::optional<Location> as_scalars(const RustLayout& layout) const {
        const Location floats = result_registers(program_.machine(), Type::Kind::floating);
        std::uint64_t integer_bits = 0;
        std::uint64_t float_bits = 0;
        Location location;
        for (const RustScalar& scalar : layout.scalars) {
            const bool is_float = scalar.primitive == RustScalar::Primitive::floating;
            std::uint64_t& taken_bits = is_float ? float_bits : integer_bits;
            const std::uint64_t size_bits = scalar.is_flag ? 1 : scalar.size_bits;
            model::append(location,
                          model::slice(is_float ? floats : integers_, taken_bits, size_bits),
                          scalar.offset_bits, size_bits);
            if (scalar.is_flag)
                model::append(location, model::as_value(Term::constant(0)), scalar.offset_bits + 1,
                              7);
            taken_bits += std::max<std::uint64_t>(scalar.size_bits, 64);
        }
        // One word is in the same register either way.
        if (integer_bits == 0 || integer_bits + float_bits == 64) return location;
        if (!layout.may_be_memory && agrees_with_c(location)) return location;
        const bool is_shown =
            integer_bits == 128
                ? fills(integers_.back())
                : type_.size_bytes > 8 && agrees_with_c(location) && takes_no_address();
        return is_shown ? std::optional(location) : std::nullopt;
    }

    [[nodiscard]] std::optional<ResultLocation> larger_than_a_word(const RustLayout& layout) const {
        const bool has_two_words = type_.size_bytes <= 16;
        if (has_two_words && takes_no_address()) {
            const Location words = model::slice(integers_, 0, type_.size_bytes * 8);
            if (agrees_with_c(words) && fills(words.back())) return {{words}};
        }
        const std::optional<code::ResultAddress> address =
            find_result_address(program_, function_, parameter_registers_);
        if (!address) return std::nullopt;
        const bool may_be_in_registers =
            !as_in_c_.empty() || has_two_words || layout.kind != RustLayout::Kind::memory;
        const bool is_shown =
            (address->returned_in == program_.machine().registers().result &&
             address->returned_in != address->passed_in) ||
            (address->is_stored_through && !(has_two_words && fills(integers_.back())));
        if (may_be_in_registers && !is_shown) return std::nullopt;
        return behind_result_address(program_, function_.entry, *address);
    }

    Program& program_;
    const CompiledFunction& function_;
    const Type& type_;
    machine::RegisterSet parameter_registers_;  // no address of a result arrives in these
    Location integers_;
    Location as_in_c_;
};

}  // namespace

std::optional<ResultLocation> rust_result(Program& program, const CompiledFunction& function,
                                          const Type& type,
                                          machine::RegisterSet parameter_registers) {
    return RustResultFinder(program, function, type, parameter_registers).find();
}

}  // namespace upc::values
