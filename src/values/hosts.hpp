// A Fortran procedure that is contained in another can use its host's variables, and so can a
// nested function of GNU C or Ada. It is passed a static chain: the address of a record in the
// host's frame, which holds the variables that it uses and ends with the address of that frame.
// DWARF places the variables from that address. gfortran stores 0 for it, so there the host's code
// has to show where in the frame the record lies.
#pragma once

#include "entry_values.hpp"

namespace upc::values {

struct Host {
    std::string name;
    std::vector<dwarf::Variable> variables;
    dwarf::Viewpoint viewpoint;    // in the host's frame
    bool is_inlined_into = false;  // so that its frame is the probed one
    // Set for optimised code, where nothing else in the frame need be up to date.
    std::optional<model::Term> record;
    std::uint64_t record_bytes = 0;
    // Of a Fortran host with code of its own: its entry, and a call that passes the chain.
    model::LinkAddress entry;
    model::LinkAddress call;

    [[nodiscard]] Object object_of(Program& program, const CompiledFunction& function,
                                   const dwarf::Variable& variable) const;
};

// The nearest first.
std::vector<Host> hosts_of(const resolve::Binary& binary, const CompiledFunction& function,
                           dwarf::DieRef scope, const dwarf::Viewpoint& viewpoint,
                           const EntryValues& entry_values);

}  // namespace upc::values
