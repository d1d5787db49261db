#pragma once

#include <cstdint>

#include "uprobe-count/code/code.hpp"

namespace upc::code {

// In rising order of evidence that the value matters.
enum class RegisterUse : std::uint8_t { ignored, returned, read };

// What the code plainly does with the value that a register holds as an instruction is about to
// run.
RegisterUse use_of_register(const Code& code, LinkAddress from, model::Register reg);

// Whether it is certain that nothing reads it, not even a callee.
bool is_never_used(const Code& code, LinkAddress from, model::Register reg);

// Whether neither the function nor anything that it calls writes the register. gcc then lets a
// caller keep a value there.
bool leaves_alone(const Code& code, LinkAddress function, model::Register reg);

}  // namespace upc::code
