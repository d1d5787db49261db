// Where parameters are at a function's first instruction, and results at its return instruction.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "uprobe-count/machine/registers.hpp"
#include "uprobe-count/model/location.hpp"
#include "uprobe-count/model/type.hpp"

namespace upc::machine {

enum class Convention : std::uint8_t {
    standard,
    standard_old_clang,  // as clang had it before version 18, which differs for __int128
    go_registers,
    go_stack,
    rust,       // the same on every machine, so no back end lays it out
    microsoft,  // ms_abi
    // vectorcall, regcall, swiftcall and the like. They agree on where an integer is returned.
    uncommon,
    unknown,
};

struct Signature {
    std::vector<const model::Type*> parameters;
    std::vector<const model::Type*> results;  // more than one only in Go
};

// A location for each. One is absent where it depends on a type whose layout is unknown.
struct CallLayout {
    std::vector<std::optional<model::Location>> parameters;
    std::vector<std::optional<model::Location>> results;
    // Under the conventions of C: the general registers that the caller fills.
    std::vector<Register> registers;

    [[nodiscard]] bool is_complete() const {
        const auto is_known = [](const auto& location) { return location.has_value(); };
        return std::ranges::all_of(parameters, is_known) && std::ranges::all_of(results, is_known);
    }
};

// What a function's debug information and its code show of its convention.
struct ConventionEvidence {
    // Whether the debug information puts a parameter elsewhere.
    std::function<bool(const CallLayout&)> contradicts = [](const CallLayout&) { return false; };
    RegisterSet parameter_registers;  // where it says that parameters arrive
    // Whether the code plainly reads what the caller left in a register.
    std::function<bool(Register)> reads;
    bool has_changed_signature = false;  // by the optimiser
};

// What a function's first instructions will store in its frame, in terms of the registers at its
// entry. DWARF often gives a parameter's place in the frame alone; this tells where it arrives.
struct Spills {
    std::map<std::int64_t, model::Fragment> bytes;  // by offset from the entry's stack pointer

    // Bytes that were not stored are not set yet.
    [[nodiscard]] model::Location at(std::int64_t offset, std::uint64_t size_bytes) const;
};

// A part of a value that is a scalar, or that takes one register.
struct Scalar {
    std::uint64_t offset_bits = 0;
    std::uint64_t size_bits = 0;
    bool is_vector = false;
    const model::Type* type = nullptr;
    bool is_bit_field = false;
};

// In the order of their members. Nothing if the type is not fully known.
std::optional<std::vector<Scalar>> scalars_of(const model::Type& type);

// Go's DWARF has a piece for each scalar of a struct, and leaves out or repeats the padding between
// them. This puts each piece where its scalar is.
model::Location realign_go_pieces(const model::Location& pieces, const model::Type& type);

}  // namespace upc::machine
