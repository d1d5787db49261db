// From a probe point to the code that it means. Which instruction gets the probe is the planner's
// business.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/resolve/binary.hpp"
#include "uprobe-count/spec/probe.hpp"

namespace upc::resolve {

using model::AddressRange;
using model::LinkAddress;

// A row of the line table.
struct LineRow {
    LinkAddress address;
    std::uint32_t column = 0;
    bool is_statement = false;
    // Another line's statement began since this line's previous row, or there is no such row.
    // Statements of functions inlined into this scope do not count.
    bool after_other_statement = false;
    LinkAddress end;  // of its code; `address` where it is just a mark
};

// One copy of a target's code.
struct Place {
    enum class Kind : std::uint8_t {
        function,     // a real function, clone or IFUNC implementation, at its entry
        inlined,      // an inlined copy, at its entry
        line,         // one copy of a line: `rows`
        instruction,  // FUNC+OFFSET or an address, not yet known to start an instruction
        usdt,
    };

    Kind kind = Kind::function;
    LinkAddress address;  // for a line, its lowest row
    // The start of the symbol or function whose code holds it. For code in a .cold piece that is
    // the main piece, where it is known.
    LinkAddress function;
    // The subprogram or inlined subroutine that it belongs to, where there is DWARF.
    dwarf::DieRef scope;
    std::string symbol;  // the linker's name for `function`: "scale.constprop.0"

    // A .part piece: real code of the function, but its calls are counted at the function's head.
    // Given only where no head was left to count, or where the user named the piece itself.
    bool is_part = false;
    std::vector<AddressRange> ranges;  // inlined: all of the copy's code
    std::vector<LineRow> rows;         // line: every row of the line in this scope, in table order
    // line: the compiler marks where statements begin (gcc when optimising), so that each
    // statement row is one run of it. Otherwise a statement row only means that the line changed.
    bool has_statement_frontiers = false;
    bool is_optimised = false;   // line
    std::string usdt_arguments;  // SIZE@OPERAND for each, with spaces between
    std::optional<LinkAddress> semaphore;
};

// What becomes one row of the report.
struct Target {
    std::string name;  // readable; the same code gets the same name from any probe that finds it
    model::Row::Kind kind = model::Row::Kind::function;
    std::string location;  // "file.c:12", where it is known without further reading
    std::vector<Place> places;
    std::vector<std::string> notes;
};

struct Resolution {
    std::vector<Target> targets;
    std::vector<model::Skipped> skipped;  // under a glob
};

struct FindOptions {
    std::optional<bool> inlines;  // by default for an exact name and not for a glob
    std::vector<std::string> excluded;
};

// Finding nothing is an error, with near names or lines.
Result<Resolution> find_targets(Binary& binary, const spec::Point& point,
                                const FindOptions& options);

// Whether the point names a function, file or probe of the binary. Cheap: no inlined copy is
// sought.
bool names_code(Binary& binary, const spec::Point& point);

}  // namespace upc::resolve
