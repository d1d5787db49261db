// Once optimised code has no more use for an argument, DWARF describes it by what its register held
// at the entry. Fortran passes addresses, so the value is usually still in memory, and it is worth
// finding the address again. The function may have kept a copy that DWARF overlooks. Otherwise
// DWARF may say what a caller passed, which holds if the return address is that caller's.
#pragma once

#include <map>

#include "function.hpp"
#include "object.hpp"

namespace upc::values {

class EntryValues {
public:
    // The viewpoint is that of an instruction of the function.
    EntryValues(Program& program, const CompiledFunction& function, dwarf::Viewpoint viewpoint)
        : program_(program), function_(function), viewpoint_(std::move(viewpoint)) {}

    // From the function's own registers and frame.
    [[nodiscard]] std::optional<model::Term> copy_of(model::Register reg) const;
    // Or else from a caller, which adds a condition.
    std::optional<model::Term> find(model::Register reg);
    // On which all that was found since the last time depends.
    std::vector<FollowedPointer> take_conditions() { return std::exchange(conditions_, {}); }

private:
    struct Found {
        model::Term value;
        model::Term condition = model::Term::constant(1);
    };

    [[nodiscard]] std::optional<Found> passed_in(model::Register reg) const;

    Program& program_;
    const CompiledFunction& function_;
    dwarf::Viewpoint viewpoint_;
    std::map<model::Register, std::optional<Found>> known_;
    std::vector<FollowedPointer> conditions_;
};

// For another frame than the probed one, of which the registers say nothing.
dwarf::Viewpoint viewpoint_in_frame(const machine::Machine& machine, dwarf::DieRef function,
                                    std::optional<model::Term> frame_address);

}  // namespace upc::values
