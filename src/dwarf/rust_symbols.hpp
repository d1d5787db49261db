// The names in the symbols of Rust's two manglings.
#pragma once

#include <string>
#include <string_view>

namespace upc::dwarf {

// For a symbol that legacy_rust_length() recognises. Without the hash; empty if it is malformed.
std::string demangle_legacy_rust(std::string_view symbol);

// "<depot::Shelf>::put" and "twice::<i32>" become what the older mangling makes of them.
std::string tidy_rust(std::string name);

}  // namespace upc::dwarf
