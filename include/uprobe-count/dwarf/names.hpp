// Functions' names as their authors wrote them, from symbols and from DWARF.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "uprobe-count/dwarf/debug_info.hpp"

namespace upc::dwarf {

struct FunctionName {
    enum class Language : std::uint8_t { c, cxx, rust, go, fortran };
    // What the symbol's code is to the function.
    enum class Piece : std::uint8_t {
        whole,
        clone,  // called in its place, by some callers or on some processors: .isra, .avx2
        part,   // called by the function's head, after a test that was cheap enough to inline
        cold,   // jumped to, and never called
        // A thunk or a deleting destructor. It passes the call on, unless it holds a copy of the
        // body.
        forwarder,
    };

    std::string qualified;  // "depot::twice<int>", without return type, hash or suffix
    std::string signature;  // "(int) const"; C++ only
    Language language = Language::c;
    Piece piece = Piece::whole;
    std::string module;  // of C++20, which `qualified` leaves out
};

FunctionName name_from_symbol(std::string_view symbol, bool is_go);
FunctionName name_from_dwarf(DieRef function);

// The symbol without a compiler's suffix: "scale" for "scale.constprop.0".
std::string_view without_clone_suffix(std::string_view symbol);

// DW_AT_name and DW_AT_linkage_name; either may be empty.
std::string_view declared_name(DieRef function);
std::string_view linkage_name(DieRef function);

// Whether it is the body that gcc lets all kinds of one constructor or destructor share.
bool is_shared_body(DieRef function);

// Any C++, Rust or Fortran symbol in full, without Rust's hash or C++'s modules. Any other comes
// back as it is.
std::string demangle(std::string_view symbol);

// Writes std::string for the template instance behind it.
std::string shorten_standard_names(std::string text);

}  // namespace upc::dwarf
