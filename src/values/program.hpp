#pragma once

#include <map>
#include <memory>

#include "object.hpp"
#include "pointer_targets.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/go_types.hpp"
#include "uprobe-count/dwarf/type_reader.hpp"
#include "uprobe-count/dwarf/variables.hpp"
#include "uprobe-count/resolve/go_source.hpp"
#include "uprobe-count/types/btf.hpp"
#include "uprobe-count/values/planner.hpp"

namespace upc::values {

// What is shared by all the places of one binary: its types, wherever they come from.
class Program {
public:
    Program(resolve::Binary& binary, Options options, std::unique_ptr<types::BtfReader> given_btf);

    [[nodiscard]] resolve::Binary& binary() const { return binary_; }
    [[nodiscard]] const machine::Machine& machine() const { return binary_.machine(); }
    [[nodiscard]] std::uint32_t string_limit_bytes() const { return options_.string_limit_bytes; }
    [[nodiscard]] bool wants_typed_fields() const { return options_.typed_fields; }
    // From the first section that is loaded to the end of the last.
    [[nodiscard]] model::AddressRange image_range() const;

    TypeStore& types() { return store_; }
    // Only for a binary that has DWARF.
    const model::Type& type_of(dwarf::DieRef entity);
    // By the name that Go's DWARF has for it. Null if there is none.
    const model::Type* go_type(std::string_view name);
    dwarf::FortranModules& fortran_modules();
    resolve::GoSources& go_sources() { return go_sources_; }
    [[nodiscard]] dwarf::TypeSource source_of(const model::Type& type) const {
        return dwarf_types_ ? dwarf_types_->source_of(type) : dwarf::TypeSource();
    }
    // That of --btf, else of the .BTF section, else null. A damaged section gets a warning.
    types::BtfReader* btf();
    const std::vector<dwarf::Variable>& globals_of(dwarf::DieRef unit);
    // The calls of a local function, and the jumps to it. None for any other function.
    std::vector<machine::Reference> branches_to(model::LinkAddress function);
    // Of any function. This reads the file once for each.
    const code::References& references_to(model::LinkAddress function);

    // Its number in recorded_types().
    std::uint32_t type_id(const model::Type& type) { return writer_.add(type); }
    PointerTargets& pointer_targets() { return pointer_targets_; }
    // With the symbols that the values so far may point to.
    std::string recorded_types();

private:
    dwarf::TypeReader& dwarf_types();

    resolve::Binary& binary_;
    Options options_;
    TypeStore store_;
    std::unique_ptr<dwarf::TypeReader> dwarf_types_;
    std::optional<dwarf::TypesByName> go_types_;
    std::optional<dwarf::FortranModules> fortran_modules_;
    resolve::GoSources go_sources_{binary_};
    std::unique_ptr<types::BtfReader> btf_;
    bool sought_btf_ = false;
    std::map<dwarf::DieRef, std::vector<dwarf::Variable>> globals_;
    std::optional<code::ReferenceIndex::ByFunction> branches_;
    code::ReferenceIndex::ByFunction references_;
    types::BtfWriter writer_;
    PointerTargets pointer_targets_;
    bool has_symbols_ = false;
};

}  // namespace upc::values
