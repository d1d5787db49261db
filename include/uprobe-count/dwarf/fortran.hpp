// What Fortran's names mean, in symbols and in DWARF. Compilers write them all in lower case.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/dwarf/variables.hpp"

namespace upc::dwarf {

// The name of a struct that has neither a name nor members in DWARF.
constexpr std::string_view undescribed_fortran_type = "an undescribed type";

// Whether a function or a variable was written in Fortran.
bool is_fortran(DieRef entry);

// "solver::relax" for gfortran's __solver_MOD_relax and flang's _QMsolverPrelax, and likewise for a
// variable. Empty for any other symbol: that of an external procedure does not tell its language.
std::string demangle_fortran(std::string_view symbol);

// With its module and its host: "solver::relax::inner".
std::string fortran_name_of(DieRef procedure);

struct ModuleVariableName {
    std::string full;  // "solver::nsteps"
    // False if it comes with a whole module, since DWARF does not say what that keeps private.
    bool is_sure = false;
};

// The variables of a program's modules, and the `use` statements that lead to them. A unit that
// uses a module lists neither its variables nor what it uses in turn, so this reads all units.
class FortranModules {
public:
    // By full name. Of one that is defined in a library, there is at most a declaration.
    using Variables = std::map<std::string, Variable, std::less<>>;

    explicit FortranModules(const DebugInfo& debug);

    [[nodiscard]] const Variables& variables() const { return variables_; }
    // Those that a name may stand for in a procedure, whether or not they exist, and first those
    // that would hide others. Without `with_hosts`, only by the procedure's own `use` statements.
    std::vector<ModuleVariableName> meant_by(DieRef procedure, const std::string& name,
                                             bool with_hosts);

private:
    // The `use` statements of a module or a procedure.
    struct Uses {
        struct WholeModule {
            DieRef module;
            std::vector<std::string_view> renamed;
        };

        std::string own_prefix;                                // empty but for a module
        std::multimap<std::string_view, std::string> by_name;  // to the full name
        std::vector<WholeModule> whole_modules;
    };

    const Uses& uses_of(DieRef scope);

    Variables variables_;
    std::map<std::string_view, DieRef> definitions_;
    std::map<DieRef, Uses> uses_;
};

// Whether the address is in the first statement of the `associate` or other construct that declares
// the variable, with no other line's code before it. In gfortran's unoptimised code, the code that
// sets the construct's names then shares that statement's line.
bool opens_construct_of(const Variable& variable, DieRef procedure, model::LinkAddress address);

// Where the first statement begins in a procedure that gfortran did not optimise. The code before
// it works out the bounds of arrays and the lengths of strings. Nothing for any other function.
std::optional<model::LinkAddress> end_of_setup(DieRef procedure);

}  // namespace upc::dwarf
