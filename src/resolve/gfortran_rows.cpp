// gfortran translates the statements of a construct first, and then the code around them. That code
// gets the line at which the translation stands, which is that of the last statement. A probe there
// would count the runs of the construct, and read names that are not set yet.
//
// Nothing marks such rows. But unoptimised code keeps the order of the source, so their places
// tell.
#include "gfortran_rows.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::resolve {
namespace {

using code::Instruction;
using code::NodeIndex;
using dwarf::LineEntry;

struct PlacedRow {
    const LineEntry* entry = nullptr;
    NodeIndex node = 0;
};

class StrayRows {
public:
    StrayRows(const Binary& binary, const dwarf::UnitCode& code, const dwarf::Scope& function,
              const code::Body& body)
        : binary_(binary), body_(body), table_(binary.debug()->lines_of(code.unit)) {
        for (const model::AddressRange& range : function.ranges) {
            for (auto row = std::ranges::lower_bound(table_, range.begin, {}, &LineEntry::address);
                 row != table_.end() && row->address < range.end; ++row) {
                const std::optional<NodeIndex> node = body.find(row->address);
                if (node && row->position.line != 0) rows_.push_back({&*row, *node});
            }
        }
    }

    // The code that works out the bounds of a procedure's arrays and the lengths of its strings.
    void add_setup(model::LinkAddress entry, model::LinkAddress end) {
        for (const PlacedRow& row : rows_) {
            if (row.entry->address > entry && row.entry->address < end) found.insert(row.entry);
        }
    }

    // The code that works out a thread's share of a loop follows these two calls.
    void add_shares_of_loops() {
        for (const PlacedRow& row : rows_) {
            if (row.entry == table_.data()) continue;
            const std::vector<std::string_view> called =
                callees_in({row.entry[-1].address, row.entry->address});
            if (!body_.nodes[row.node].is_join() && called.size() >= 2 &&
                called.back() == "omp_get_thread_num" && called.end()[-2] == "omp_get_num_threads")
                found.insert(row.entry);
        }
    }

    // A `do` statement leaves its loop by way of a nop.
    void add_ends_of_loops() {
        for (const PlacedRow& row : rows_) {
            const code::Node& node = body_.nodes[row.node];
            const auto ends_loop = [&](NodeIndex test) {
                return line_at(test) != row.entry->position.line && has_loop(test, row.node);
            };
            if (is_nop(row) && !node.previous && !node.jumps_in.empty() &&
                std::ranges::all_of(node.jumps_in, ends_loop))
                found.insert(row.entry);
        }
    }

    // The code that sets the names of `associate` and `select type`, or that chooses a case. It has
    // a line that comes too soon: before the first row of an earlier one.
    void add_openings() {
        std::map<std::string_view, std::map<std::uint32_t, std::vector<PlacedRow>>> by_file;
        for (const PlacedRow& row : rows_) {
            if (!found.contains(row.entry))
                by_file[row.entry->position.file][row.entry->position.line].push_back(row);
        }
        for (const auto& [file, lines] : by_file) {
            for (auto line = lines.begin(); line != lines.end(); ++line) {
                const PlacedRow& first = line->second.front();
                const auto early = std::find_if(line, lines.end(), [&](const auto& later) {
                    return later.second.front().node < first.node;
                });
                if (early != lines.end() && !is_nop(first)) add_rows_ahead(early->second, first);
            }
        }
    }

    std::set<const LineEntry*> found;

private:
    [[nodiscard]] bool is_nop(const PlacedRow& row) const {
        return body_.at(row.node).role == Instruction::Role::filler;
    }

    [[nodiscard]] std::uint32_t line_at(NodeIndex node) const {
        return binary_.debug()->position_at(body_.at(node).address).line;
    }

    // Whether the test's line has a jump back, between the test and `end`.
    [[nodiscard]] bool has_loop(NodeIndex test, NodeIndex end) const {
        for (NodeIndex index = test + 1; index < end; ++index) {
            const std::optional<NodeIndex> head = body_.nodes[index].taken;
            if (head && *head < index && line_at(index) == line_at(test)) return true;
        }
        return false;
    }

    [[nodiscard]] std::vector<std::string_view> callees_in(model::AddressRange range) const {
        std::vector<std::string_view> called;
        for (const Instruction& one : body_.instructions_in(range)) {
            if (one.flow == Instruction::Flow::call)
                called.push_back(binary_.code().destination_of(one).name);
        }
        return called;
    }

    void add_rows_ahead(const std::vector<PlacedRow>& rows, const PlacedRow& earlier_line) {
        const auto own = std::ranges::upper_bound(rows, earlier_line.node, {}, &PlacedRow::node);
        const std::array opening{rows.front().node};
        if (own == rows.end()) return;
        const std::vector<bool> bypass = body_.reachable(std::array{body_.entry}, opening);
        if (bypass[own->node] || bypass[earlier_line.node]) return;
        // Under -fcheck the lines of one continued statement alternate too. Any of its rows will do
        // for a probe, but for those in the loops over its arrays.
        const std::vector<std::string_view> called =
            callees_in({earlier_line.entry->address, own->entry->address});
        if (std::ranges::count(called, "_gfortran_runtime_error_at") != 0 &&
            body_.reachable(body_.successors(own->node), opening)[own->node])
            return;
        for (auto row = rows.begin(); row != own; ++row) found.insert(row->entry);
    }

    const Binary& binary_;
    const code::Body& body_;
    std::span<const LineEntry> table_;
    std::vector<PlacedRow> rows_;
};

}  // namespace

std::set<const LineEntry*> stray_gfortran_rows(const Binary& binary, const dwarf::UnitCode& code,
                                               const dwarf::Scope& function) {
    if (!code.is_by_gcc || !dwarf::is_fortran(function.die)) return {};
    const auto body = binary.code().body_at(*function.entry);
    if (!body) return {};
    StrayRows rows(binary, code, function, **body);
    rows.add_shares_of_loops();
    if (const std::optional<model::LinkAddress> end = dwarf::end_of_setup(function.die))
        rows.add_setup(*function.entry, *end);
    if (!code.is_optimised) {
        rows.add_ends_of_loops();
        rows.add_openings();
    }
    return std::move(rows.found);
}

}  // namespace upc::resolve
