// DWARF may give a variable a slot on the stack for its whole life, though the optimiser removed
// the stores that would fill it. A debugger then prints whatever lies there. The code shows which
// slots are really used.
#pragma once

#include "function.hpp"

namespace upc::values {

// Corrects what DWARF says of a variable in the stack. Any other location comes back as it is.
model::Location checked_against_code(const resolve::Binary& binary,
                                     const CompiledFunction& function,
                                     const dwarf::Viewpoint& viewpoint, model::Location location,
                                     const model::Type& type, bool is_parameter);

// Whether the function touches any of these bytes, or takes their address.
bool uses_stack_bytes(const resolve::Binary& binary, const CompiledFunction& function,
                      std::int64_t from_frame_address, std::uint64_t size_bytes);

// How far above the frame address a location lies, if it is in the stack at all.
std::optional<std::int64_t> frame_offset_of(const model::Location& location,
                                            const dwarf::Viewpoint& viewpoint);

// What the function does with one word of its stack. `in_place` is any use but loading it whole.
enum class WordUse : std::uint8_t { none_seen, loaded, in_place };
WordUse use_of_stack_word(const resolve::Binary& binary, const CompiledFunction& function,
                          std::int64_t from_frame_address);

}  // namespace upc::values
