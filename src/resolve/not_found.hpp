// Why a name leads to no code, and what to type instead.
#pragma once

#include "uprobe-count/resolve/binary.hpp"
#include "uprobe-count/spec/probe.hpp"

namespace upc::resolve {

Diagnostic function_not_found(Binary& binary, const spec::Point& point, bool sought_copies);
Diagnostic source_file_not_found(Binary& binary, const spec::Point& point);

// Whether the binary takes a function of exactly this name from a library.
bool imports(const Binary& binary, std::string_view symbol);

}  // namespace upc::resolve
