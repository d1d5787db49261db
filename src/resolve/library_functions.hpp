// What to say of a function that is not in the binary, but in a library that it needs.
#pragma once

#include <optional>

#include "uprobe-count/resolve/target.hpp"

namespace upc::resolve {

// The whole error, if the binary imports a function of exactly that name.
std::optional<Diagnostic> explain_import(const Binary& binary, const spec::Point& point);

// Adds to `problem` which library has such a function. The user may still have meant one of the
// binary's own, which was stripped or inlined.
void note_library_function(const Binary& binary, const spec::Point& point, Diagnostic& problem);

}  // namespace upc::resolve
