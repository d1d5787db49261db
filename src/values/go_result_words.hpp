#pragma once

#include "function.hpp"

namespace upc::values {

// How many registers a Go function's code shows to hold its results. There may be more: a result
// that a callee returned, for one, is passed on untouched.
std::size_t least_go_result_words(const resolve::Binary& binary, const CompiledFunction& function);

}  // namespace upc::values
