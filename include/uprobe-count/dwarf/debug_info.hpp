#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/elf/file.hpp"

struct Dwarf;
struct Dwarf_CU;

namespace upc::dwarf {

// Names a debugging entry outside this module. Valid while its DebugInfo lives.
struct DieRef {
    void* address = nullptr;   // Dwarf_Die::addr
    Dwarf_CU* unit = nullptr;  // Dwarf_Die::cu

    explicit operator bool() const { return address != nullptr; }
    auto operator<=>(const DieRef&) const = default;
};

struct SourcePosition {
    std::string_view file;  // absolute where the unit says enough; empty if unknown
    std::uint32_t line = 0;
    std::uint32_t column = 0;

    bool operator==(const SourcePosition&) const = default;
};

struct LineEntry {
    model::LinkAddress address;
    SourcePosition position;  // line 0 where no source line applies, as after a sequence's end
    bool is_statement = false;
};

// A function's code, or a copy of a function that was inlined there.
struct Scope {
    DieRef die;
    DieRef origin;  // the entry that all copies of the function share
    std::vector<model::AddressRange> ranges;
    std::optional<model::LinkAddress> entry;  // a copy may have lost it
    // Indices into UnitCode::scopes. The copies inside this scope follow it, up to `end`.
    std::uint32_t parent = 0;
    std::uint32_t function = 0;
    std::uint32_t end = 0;
    bool is_inlined = false;

    [[nodiscard]] bool contains(model::LinkAddress address) const;
};

// The code that one compilation unit describes and that the linker kept.
struct UnitCode {
    DieRef unit;
    std::vector<Scope> scopes;
    std::vector<std::pair<model::AddressRange, std::uint32_t>> functions;  // by address
    bool is_by_gcc = false;
    bool is_optimised = false;  // as far as the name of its compiler tells
    // gcc, when optimising C and C++, marks where each statement and each inlined copy begins.
    bool has_statement_frontiers = false;

    [[nodiscard]] const Scope* function_at(model::LinkAddress address) const;
    // The function and the copies that hold the address, the outermost first.
    [[nodiscard]] std::vector<const Scope*> scopes_at(model::LinkAddress address) const;
    [[nodiscard]] std::span<const Scope> copies_in(const Scope& scope) const;
};

// The DWARF of one binary, wherever it was found. A unit is read when it is first needed, and once.
// References and views that it hands out live as long as it does.
class DebugInfo {
public:
    // `holder` has the DWARF for `code` and may be that file; `shared` is dwz's file, or null.
    static Result<std::unique_ptr<DebugInfo>> open(const elf::File& code, const elf::File& holder,
                                                   const elf::File* shared);
    DebugInfo(const DebugInfo&) = delete;
    DebugInfo& operator=(const DebugInfo&) = delete;
    ~DebugInfo();

    [[nodiscard]] Dwarf* handle() const;
    // Every compilation unit; for split DWARF, the unit in the .dwo file.
    [[nodiscard]] std::vector<DieRef> units() const;
    // Opens no .dwo file, and so does not see the language of split DWARF.
    [[nodiscard]] bool has_fortran_unit() const;
    [[nodiscard]] DieRef unit_at(model::LinkAddress address) const;
    // The concrete DW_TAG_subprogram whose code holds the address. Reads that unit alone.
    [[nodiscard]] DieRef function_at(model::LinkAddress address) const;

    [[nodiscard]] const UnitCode& code_of(DieRef unit) const;
    [[nodiscard]] const UnitCode* code_at(model::LinkAddress address) const;
    // The units that may hold an inlined copy of a function whose unqualified name is one of
    // `words`; without words, of any function. None that does is left out.
    [[nodiscard]] std::vector<DieRef> units_inlining(std::span<const std::string> words) const;

    // The unit's line table, by address.
    [[nodiscard]] std::span<const LineEntry> lines_of(DieRef unit) const;
    [[nodiscard]] SourcePosition position_at(model::LinkAddress address) const;
    [[nodiscard]] std::vector<std::string_view> files_of(DieRef unit) const;
    // The units whose line table may name a file with this last component.
    [[nodiscard]] std::vector<DieRef> units_using_file(std::string_view file_name) const;
    // Where a function's name stands in its definition, and where an inlined copy was called.
    [[nodiscard]] SourcePosition declaration_of(DieRef function) const;
    [[nodiscard]] SourcePosition call_site_of(DieRef copy) const;

    // Damage and missing .dwo files that were met so far.
    [[nodiscard]] std::vector<Diagnostic> take_warnings() const;

    struct Contents;

private:
    explicit DebugInfo(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

// Whether the compiler says that it described all of the function's calls, as it does only when
// it optimises.
bool lists_its_calls(DieRef function);

}  // namespace upc::dwarf
