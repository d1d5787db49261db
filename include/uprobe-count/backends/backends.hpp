// The machines that are supported. All are built on every host, and live as long as the program.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::backends {

std::span<const machine::Machine* const> all();

// These two give null for a machine that is not supported.
const machine::Machine* for_elf(std::uint16_t e_machine);
const machine::Machine* named(std::string_view name);

// The one whose code runs here.
const machine::Machine& host();

// A plan names only a supported machine: a recording that names another is refused.
const machine::Machine& machine_of(const model::Plan& plan);

}  // namespace upc::backends
