#pragma once

#include <optional>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/model/code_file.hpp"

struct Dwarf_CFI_s;

namespace upc::dwarf {

// Call frame information as plain rules, which can be stored and applied without the file.
class Unwinding {
public:
    Unwinding(const elf::File& file, const DebugInfo* debug);
    Unwinding(const Unwinding&) = delete;
    Unwinding& operator=(const Unwinding&) = delete;
    ~Unwinding();

    // Nothing where there is no information. What a rule cannot express is unknown in it.
    [[nodiscard]] std::optional<model::UnwindRule> rule_at(model::LinkAddress address) const;

private:
    const machine::Registers* registers_;
    Dwarf_CFI_s* eh_frame_;
    Dwarf_CFI_s* debug_frame_;  // the DebugInfo's own
};

}  // namespace upc::dwarf
