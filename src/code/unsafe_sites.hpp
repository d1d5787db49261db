#pragma once

#include "uprobe-count/code/code.hpp"

namespace upc::code {

// Marks the instructions at which a probe would do harm because of the paths that they lie on.
void mark_unsafe_sites(const Code& code, Body& body);

}  // namespace upc::code
