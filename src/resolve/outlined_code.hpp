// Some source code does not run in the function that it is written in. An OpenMP region becomes a
// function that the runtime calls on each thread, and the body of a coroutine or of an async fn
// becomes one that runs each time it is resumed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "functions.hpp"

namespace upc::resolve {

// The symbols of the regions and bodies that hold lines of the function.
std::vector<const elf::Symbol*> outlined_from(const Binary& binary, const SourceFunction& function);

bool is_coroutine(const Binary& binary, const SourceFunction& function);

// clang describes a coroutine's body, when it inlines that, as a copy of the coroutine itself.
bool is_resumption(const Binary& binary, const SourceFunction& function, const InlinedCopy& copy);

// For a coroutine or an async fn: what its row leaves out, and how to probe that.
std::optional<std::string> note_on_deferred_body(const Binary& binary,
                                                 const SourceFunction& function);

// For a name that matches nothing: an optimiser may leave only the body of such a function.
std::optional<std::string> hint_at_deferred_body(Binary& binary, const spec::Point& point);

// A line with a co_await or co_yield is entered again, in its middle, at each resumption.
void note_suspensions(const Binary& binary, Target& target);

// Of the places of one line, keeps those in the OpenMP region where the line is written.
void keep_innermost_region(const Binary& binary, std::uint32_t line, std::vector<Place>& places);

}  // namespace upc::resolve
