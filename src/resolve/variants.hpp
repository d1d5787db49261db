// One C++ function may have several symbols that call each other: thunks that adjust `this`, the
// destructor that also deletes, and the constructors of a complete object and of a base. A call
// must count once however many of them it passes, and each may instead hold its own copy of the
// body. Only the code can tell.
#pragma once

#include "functions.hpp"

namespace upc::resolve {

// Whether one of the function's bodies, or an inlined copy of one, hands its call to another.
bool passes_call_on(const Binary& binary, const SourceFunction& function, const elf::Symbol& body);
bool passes_call_on(const Binary& binary, const SourceFunction& function, const dwarf::Scope& copy);

// The code that does the work of a symbol which has none of its own: a thunk's method, the function
// behind a slot of a CFI jump table, or a version of a multiversioned function. Else null.
const elf::Symbol* code_behind(const Binary& binary, const elf::Symbol& symbol);

// One call of a variant that `omp declare simd` made does the work of several calls of the
// function, with other parameters. The two do not add up, so each has its own row, with a note.
void note_vector_variants(const Binary& binary, const SourceFunction& function, Target& target);
// The same for the lines and inlined copies that lie in such a variant.
void note_code_in_vector_variants(Target& target);

// A line or an inlined copy in a method cannot be found again in the copy that gcc puts in a thunk.
void note_copies_in_thunks(const Binary& binary, Target& target);

}  // namespace upc::resolve
