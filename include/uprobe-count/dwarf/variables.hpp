#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/model/address.hpp"

namespace upc::dwarf {

struct Variable {
    enum class Kind : std::uint8_t {
        parameter,
        result,  // Go lists its results among the parameters
        local,
        global,
    };

    Kind kind = Kind::local;
    std::string name;  // a global's has its scopes; may be empty for a parameter
    std::string_view linkage_name;
    DieRef die;
    std::uint32_t line = 0;  // of its declaration
    bool is_artificial = false;
    bool is_declaration = false;  // of a global that is defined elsewhere
    bool in_scope = true;         // false in a block that does not hold the address
    bool is_in_block = false;     // and not directly in its function
};

// Of a function or an inlined copy: the parameters in their order, then the locals from the
// outermost block inwards. Those that the compiler dropped are there too.
std::vector<Variable> variables_of(DieRef scope, model::LinkAddress address);

// One that the description of a type refers to, and whether a scope's variable is that one.
Variable variable_at(DieRef entry);
bool is_instance_of(const Variable& variable, DieRef entry);

// The function whose variables this one can use too, because it is defined in there; or null.
DieRef host_of(DieRef scope);

// What the unit of this entry declares outside functions.
std::vector<Variable> globals_beside(DieRef entry);

// The unit in which a function or an inlined copy was written. After link-time optimisation that
// is not the unit of its code.
DieRef source_unit_of(DieRef scope);
// "shop::Order::" for a member function of that class.
std::string scope_prefix_of(DieRef function);
// The same for each base of that class, the nearest first.
std::vector<std::string> base_prefixes_of(DieRef function);

// What decides how far a function's DWARF and its calling convention can be trusted.
struct FunctionTraits {
    enum class Language : std::uint8_t { c_family, rust, go, fortran, other };
    // gcc says nothing of conventions, so all its functions are `usual`.
    enum class Convention : std::uint8_t {
        usual,
        changed,  // the optimiser removed or replaced parameters or the result
        microsoft,
        uncommon,
        unknown,
    };

    Language language = Language::other;
    bool is_llvm = false;
    std::uint32_t clang_version = 0;
    std::uint32_t rustc_version = 0;  // the 63 of 1.63; 0 with a back end other than LLVM
    bool is_early_flang = false;      // before release 20, whose DWARF is partly made up
    bool has_go_register_abi = false;
    bool is_optimised = false;
    Convention convention = Convention::usual;
    std::optional<model::LinkAddress> prologue_end;
};

FunctionTraits traits_of(DieRef function, model::LinkAddress entry);

// Whether a Rust function returns the future of its own async body, or of an async block in it.
bool returns_own_future(DieRef function);
// False where the function's unit was built with line tables alone.
bool describes_types(DieRef function);

// Whether the code at the address comes before the statement that declares a local on `line`
// has run. That statement itself counts as before.
bool precedes_declaration(DieRef scope, model::LinkAddress address, std::uint32_t line);

// The source lines of the scope at whose start one of the ranges holds, in order.
std::vector<std::uint32_t> lines_within(DieRef scope,
                                        const std::vector<model::AddressRange>& ranges);

// clang puts the statics of a function that it inlined everywhere under a nameless one.
std::vector<Variable> statics_without_function(DieRef unit);

}  // namespace upc::dwarf
