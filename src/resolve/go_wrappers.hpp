// Go's compiler makes wrappers that hand a call on to a function of the source: for a method that
// is called through an interface, an embedding or a method value, for an instance of a generic
// function, and between its two calling conventions. A call must count once however many it passes.
//
// So a wrapper gives way to its function. But the compiler may have inlined the function into it.
// Then the wrapper is one more body of that function, as a C++ thunk with a copy is. Go's own
// tables tell the two apart, so it all works in a stripped file too.
#pragma once

#include <vector>

#include "functions.hpp"
#include "inlined_search.hpp"

namespace upc::resolve {

// Adds the wrappers that hold a copy of a function that the pattern matches, under its name.
void add_go_wrappers_with_copies(Binary& binary, const NamePattern& pattern,
                                 std::vector<FunctionTable::Matched>& matched);

// Drops the wrappers whose calls are counted in something else that was matched.
void drop_go_wrappers(Binary& binary, const NamePattern& pattern,
                      std::vector<FunctionTable::Matched>& matched,
                      std::vector<InlinedFunction>& inlined);

// Whether it is a wrapper under the name of the function that it holds.
bool is_go_wrapper_with_copy(const NamedSymbol& body);

// Whether the copy is all that one of the function's wrappers does.
bool is_counted_with_go_wrapper(const SourceFunction& function, const InlinedCopy& copy);

// Says which calls the row misses: of a wrapper, and of a function whose copies are not probed.
void note_missed_go_calls(const Binary& binary, const SourceFunction& function, bool is_glob,
                          bool sought_copies, Target& target);

}  // namespace upc::resolve
