// Where a value is at one instruction, in terms of the registers and memory of that moment. DWARF,
// calling conventions and USDT notes all say this in their own ways, and all end up here.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/model/recipe.hpp"

namespace upc::model {

// A 64-bit number that is known once the probe fires: a base, plus `addend`. Keeping the constant
// apart shows which addresses the kernel can form by itself.
struct Term {
    enum class Base : std::uint8_t { zero, load_bias, reg, load, operation };

    Base base = Base::zero;
    std::uint64_t addend = 0;
    Register reg{};
    std::uint32_t size_bytes = 8;  // of a load, which is extended with zeros
    Operation operation = Operation::add;
    std::vector<Term> operands;  // of a load: its address

    static Term constant(std::uint64_t number) { return {.addend = number}; }
    static Term of(LinkAddress address) { return {Base::load_bias, address.value}; }
    static Term of(Register reg) { return {.base = Base::reg, .reg = reg}; }
    static Term load(Term address, std::uint32_t size_bytes = 8);
    // Folds constants.
    static Term apply(Operation operation, std::vector<Term> operands);

    bool operator==(const Term& other) const;
    [[nodiscard]] Term plus(std::uint64_t number) const;
    // The low bits, extended to 64.
    [[nodiscard]] Term extended_from(std::uint32_t bits, bool is_signed) const;
    [[nodiscard]] bool is_constant() const { return base == Base::zero; }
    [[nodiscard]] std::size_t node_count() const;
};

// An operation that pops two. Nothing for a division by zero.
std::optional<std::uint64_t> compute(Operation operation, std::uint64_t left, std::uint64_t right);

// Why some bits of a value cannot be read.
enum class Gap : std::uint8_t {
    optimised_out,
    only_at_entry,  // it was a parameter, and all that is known is where it arrived
    not_set_yet,
    vector_register,
    float_register,  // of a floating-point unit apart from the vector registers
    thread_local_storage,
    other,
};

struct Fragment;
// In order and without overlap. Bits that no fragment covers are optimised out.
using Location = std::vector<Fragment>;

struct Fragment {
    enum class Kind : std::uint8_t {
        memory,            // `term` is the address
        value,             // `term` is the bits themselves: at most 64
        implicit_pointer,  // a pointer that does not exist, to a value that does: `pointee`
        missing,
    };
    static constexpr std::uint64_t unbounded_bits = std::uint64_t{1} << 60U;

    Kind kind = Kind::missing;
    std::uint64_t offset_bits = 0;  // in the value
    std::uint64_t size_bits = unbounded_bits;
    std::uint64_t from_bit = 0;  // of the memory or of the term
    Term term;
    std::shared_ptr<const Location> pointee;
    Gap gap = Gap::optimised_out;
    std::string detail;  // a register's name; for Gap::other the whole reason

    // A phrase for a missing fragment: "optimised out".
    [[nodiscard]] std::string reason() const;
};

Location in_memory(Term address);
Location as_value(Term bits);
Location missing(Gap gap, std::string detail = {});

// The location of some of the bits. Every one of them is covered, if only by a missing fragment.
Location slice(const Location& location, std::uint64_t offset_bits, std::uint64_t size_bits);
// Makes `part` the location of the given bits of `whole`, which lie after all that it has so far.
void append(Location& whole, const Location& part, std::uint64_t offset_bits,
            std::uint64_t size_bits);
// Up to 64 bits as a number. Nothing if any are missing.
std::optional<Term> read_bits(const Location& location, std::uint64_t offset_bits,
                              std::uint64_t size_bits);
// Where the value starts, if it lies in memory in one piece.
std::optional<Term> address_of(const Location& location);

}  // namespace upc::model
