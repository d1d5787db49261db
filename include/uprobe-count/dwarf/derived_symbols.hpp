// Compilers derive many symbols from one function: clones, pieces, versions for several processors,
// vector variants and outlined bodies. This is the one place that knows how they spell them.
// Go's symbols hold dots for other reasons, and must not be read by these.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "uprobe-count/dwarf/names.hpp"

namespace upc::dwarf {

// What the suffixes say that leave the code part of the same function. Others, such as ._omp_fn.0
// and .resume, stand for a function of their own and stay in `base`.
struct SymbolSuffix {
    std::string_view base;
    FunctionName::Piece piece = FunctionName::Piece::whole;
    std::string_view cold_owner;  // of a cold piece, the symbol of the code that jumps to it
    bool may_change_parameters = false;
    bool may_drop_result = false;
};

SymbolSuffix read_suffix(std::string_view symbol);

// Where the mangled name ends in a symbol of Rust's older mangling, which may hold dots itself; 0
// for any other symbol.
std::size_t legacy_rust_length(std::string_view symbol);

// gcc mangles a function's symbol once more to name its dispatcher or its coroutine's body. This
// gives the function's own symbol, and the suffix that tells the two apart, if any.
struct WrappedSymbol {
    std::string_view function;
    std::string_view suffix;
};
std::optional<WrappedSymbol> unwrap_symbol(std::string_view symbol);

// The symbol of the coroutine whose frame gcc keeps in a struct of this name; else empty.
std::string_view coroutine_of_frame(std::string_view struct_name);

// clang calls a function with the regcall convention __regcall3__NAME.
constexpr std::string_view regcall_prefix = "__regcall";

// The scalar function's symbol, for a variant that `omp declare simd` made; else empty.
std::string_view scalar_of_vector_variant(std::string_view symbol);
// A glob for this variant and the others of its function.
std::string glob_for_vector_variants(std::string_view variant);

// With clang's control-flow integrity, a pointer to a function leads to a slot of a jump table.
// Either the slot or the code has the function's own symbol. For the other, this gives the slot's
// symbol; else it is empty.
std::string_view cfi_slot_named_by(std::string_view symbol);

// Source code that the compiler moved out of its function, into one that others call.
enum class Outlined : std::uint8_t {
    no,
    openmp_region,
    openmp_statement,   // with debug information, clang's regions call this for all their work
    coroutine_body,     // runs each time that the coroutine is resumed
    coroutine_cleanup,  // runs when it is destroyed
};
// For a symbol, or for a name in DWARF.
Outlined outlined_kind(std::string_view name);

}  // namespace upc::dwarf
