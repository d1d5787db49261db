// What the back ends share in laying out a call.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "uprobe-count/machine/calling_convention.hpp"

namespace upc::machine {

// What one convention has to pass values in.
struct PassingPlaces {
    std::span<const Register> integers;
    std::size_t vector_count = 0;
    std::string_view vector_prefix;  // of their names, which end in a number
    model::Term stack;               // the address of the first value that is in no register
};

// Hands out the registers and the stack of one call.
class CallAllocator {
public:
    explicit CallAllocator(PassingPlaces places) : places_(std::move(places)) {}

    // A register for each part, or none at all if too few are left.
    std::optional<model::Location> in_registers(std::span<const Scalar> parts);
    model::Location on_stack(std::uint64_t size_bytes, std::uint64_t alignment_bytes);
    // In the next integer register, or else on the stack.
    model::Location word();
    // Of a value whose address is passed as the next word.
    model::Location behind_word();
    // Gives the address that the next value on the stack would have.
    model::Term align_stack(std::uint64_t alignment_bytes);

    [[nodiscard]] std::span<const Register> taken_integers() const {
        return places_.integers.first(next_integer_);
    }
    void skip_to_even_integer() { next_integer_ += next_integer_ % 2; }
    void give_up_integers() { next_integer_ = places_.integers.size(); }
    void give_up_vectors() { next_vector_ = places_.vector_count; }

private:
    model::Location take(bool is_vector);

    PassingPlaces places_;
    std::size_t next_integer_ = 0;
    std::size_t next_vector_ = 0;
    std::uint64_t stack_bytes_ = 0;
};

// Counts from 0.
model::Location nth_word(const PassingPlaces& places, std::uint32_t index);

// Go takes a value apart into its scalars and gives each a register. One that does not fit the
// remaining registers goes to the stack whole, and later ones may still get registers
// (cmd/compile/abi-internal.md). Its older convention is the same without any registers.
CallLayout lay_out_go_call(const PassingPlaces& places, const Signature& signature);

// Of a convention about which nothing is known but the register in which it may return an integer.
CallLayout lay_out_unknown_call(const Signature& signature, std::optional<Register> integer_result);

}  // namespace upc::machine
