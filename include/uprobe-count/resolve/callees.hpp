// What a call leads to, under the name that a probe on it would have.
#pragma once

#include <optional>
#include <string>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

struct Callee {
    std::string name;
    std::optional<model::LinkAddress> function;  // if it begins a function of this file
    std::string symbol;                          // instead, if the loader finds it in another
};

// For a call, or a jump out of a function. Nothing if it goes through a pointer.
std::optional<Callee> callee_of(Binary& binary, const machine::Instruction& transfer);
// For a pointer into the file's code, which may be at a stub of the PLT.
Callee callee_at(Binary& binary, model::LinkAddress address);

// "file.c:12": the line of the function that holds the address, whatever was inlined there. Empty
// if it is not known.
std::string outermost_location(const Binary& binary, model::LinkAddress address);

}  // namespace upc::resolve
