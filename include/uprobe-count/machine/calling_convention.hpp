// Where parameters are at a function's first instruction, and results at its `ret`. At both, %sp
// points at the return address.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "uprobe-count/model/location.hpp"
#include "uprobe-count/model/type.hpp"

namespace upc::machine {

enum class Convention : std::uint8_t {
    system_v,
    // Before version 18, clang passes an __int128 as two longs, even if that splits it between a
    // register and the stack.
    system_v_old_clang,
    go_registers,
    go_stack,
    rust,       // unstable: only the results of the simplest types are known
    microsoft,  // ms_abi
    // vectorcall, regcall, swiftcall and the like. They agree on where an integer is returned.
    uncommon,
    unknown,
};

// What tells the two conventions of C apart in a function's code.
inline constexpr std::array system_v_only_arguments = {model::Register::di, model::Register::si};
constexpr model::Register first_microsoft_argument = model::Register::cx;

struct Signature {
    std::vector<const model::Type*> parameters;
    std::vector<const model::Type*> results;  // more than one only in Go
};

// A location for each. One is absent where it depends on a type whose layout is unknown.
struct CallLayout {
    std::vector<std::optional<model::Location>> parameters;
    std::vector<std::optional<model::Location>> results;
    // Under System V and Microsoft's convention: the general registers that the caller fills.
    std::vector<model::Register> registers;

    [[nodiscard]] bool is_complete() const {
        const auto is_known = [](const auto& location) { return location.has_value(); };
        return std::ranges::all_of(parameters, is_known) && std::ranges::all_of(results, is_known);
    }
};

CallLayout lay_out_call(Convention convention, const Signature& signature);

// Go's DWARF has a piece for each scalar of a struct, and leaves out or repeats the padding between
// them. This puts each piece where its scalar is.
model::Location realign_go_pieces(const model::Location& pieces, const model::Type& type);

// Counts from 0, and takes every argument for an integer or a pointer.
model::Location nth_integer_argument(Convention convention, std::uint32_t index);

}  // namespace upc::machine
