#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/location.hpp"

namespace upc::dwarf {

// What a description means by the stack and frame pointers, where that is not what they hold. Most
// are written for the body of the function, and so are off in its prologue and epilogue. A register
// has no term where its meaning cannot be told.
using FrameRegisters = std::map<model::Register, std::optional<model::Term>>;

// The instruction from which variables are looked at.
struct Viewpoint {
    const machine::Machine* machine = nullptr;  // required
    model::LinkAddress address;
    DieRef function;        // the real one, which has the frame base
    bool at_entry = false;  // of the real function, where entry values are simply the registers
    // Optimised code may pass through several states at one address. This asks for the first.
    bool wants_earliest = false;
    std::optional<model::Term> frame_address;
    FrameRegisters single;  // for a description that holds throughout the scope
    FrameRegisters listed;  // for an entry of a location list

    // What a register held at the entry, where that can still be told.
    std::function<std::optional<model::Term>(model::Register)> entry_value;

    // For the bounds of an array and the length of a string.
    bool is_before_frame = false;             // nothing in the function's own frame is set yet
    bool wants_number = false;                // the result is that, and not an address
    const model::Location* object = nullptr;  // the array or its descriptor
    std::function<model::Location(DieRef)> variable;  // finds one that holds a bound
};

struct Description {
    model::Location location;
    // One place for the whole scope, which says nothing of when the variable gets there.
    bool holds_throughout = false;
    std::optional<model::LinkAddress> holds_from;  // where its entry of a location list begins
};

Description locate(DieRef variable, const Viewpoint& viewpoint);

// For a variable that is set once. Optimised code computes it a little after the entry, and later
// describes it by what was passed, which holds at the entry too. Nothing if it does not.
std::optional<model::Location> locate_by_entry_values(DieRef variable, Viewpoint entry);

// What the function passes in a register, in the call that returns to the viewpoint's address.
std::optional<model::Term> value_passed(model::Register reg, Viewpoint viewpoint);

// The frame address of the function that the viewpoint's is nested in.
std::optional<model::Term> static_link_of(Viewpoint viewpoint);

// The code for which a variable's location list has an entry.
std::vector<model::AddressRange> listed_ranges(DieRef variable);

}  // namespace upc::dwarf
