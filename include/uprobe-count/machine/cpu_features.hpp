#pragma once

#include <string_view>

namespace upc::machine {

// Whether a word of a symbol is what compilers call one version of a multiversioned function:
// "default", "arch_haswell", or features such as "avx2" and "popcnt_sse4".
bool names_function_version(std::string_view word);

}  // namespace upc::machine
