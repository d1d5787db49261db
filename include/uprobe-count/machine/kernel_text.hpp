#pragma once

#include <string>

#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::machine {

// The kernel's spelling of a fetch by a probe at the given address: "+8(%REGISTER)". A global is
// read relative to the program counter, so an r:, which records the caller's, cannot fetch one.
std::string kernel_fetch(const Machine& machine, const model::Fetch& fetch, LinkAddress probe);

// The same with its type, as it follows "NAME=" in a definition: "+8(%REGISTER):x32".
std::string kernel_argument(const Machine& machine, const model::Fetch& fetch, LinkAddress probe);

}  // namespace upc::machine
