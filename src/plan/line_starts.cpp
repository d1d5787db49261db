// Which of a line's rows mean "the line begins to run".
//
// A line has many rows: one for each statement on it, one more each time that the compiler comes
// back to it, and a set for each copy that unrolling or duplication made. Probing all would count
// one run several times; probing the first, as debuggers do, would miss the copies. So we take the
// line's first statement, its true copies, and any row that can be reached without passing those.
// A `for` header thus counts once for the loop, and a `while` header once for each test.
#include "line_starts.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::plan {
namespace {

struct RowAtNode {
    NodeIndex node = 0;
    resolve::LineRow row;
};

// For each node, a rank by which it comes after whatever must run before it: reverse postorder.
// What only an exception reaches comes last.
std::vector<std::size_t> rank_by_flow(const Body& body) {
    std::vector<std::size_t> ranks(body.nodes.size(), body.nodes.size());
    std::vector<bool> seen(body.nodes.size());
    std::vector<std::pair<NodeIndex, std::vector<NodeIndex>>> path;
    const auto visit = [&](NodeIndex index) {
        if (!seen[index]) path.emplace_back(index, body.successors(index));
        seen[index] = true;
    };
    visit(body.entry);
    for (std::size_t rank = body.nodes.size(); !path.empty();) {
        auto& [index, rest] = path.back();
        if (rest.empty()) {
            ranks[index] = --rank;
            path.pop_back();
        } else {
            const NodeIndex next = rest.back();
            rest.pop_back();
            visit(next);
        }
    }
    return ranks;
}

bool is_in_openmp_region(const resolve::Place& line) {
    const dwarf::Outlined kind = dwarf::outlined_kind(line.symbol);
    return kind == dwarf::Outlined::openmp_region || kind == dwarf::Outlined::openmp_statement;
}

// The loops of a function, and whether each is the line's own: one that the line jumps back in.
class Loops {
public:
    Loops(const Body& body, const resolve::Place& line, const std::vector<std::size_t>& ranks)
        : body_(body) {
        for (NodeIndex from = 0; from < body.nodes.size(); ++from) {
            for (const NodeIndex head : body.successors(from)) {
                if (ranks[head] > ranks[from] || ranks[from] == ranks.size()) continue;
                Loop& loop = by_head_[head];
                loop.ends.push_back(from);
                loop.is_own |= std::ranges::any_of(line.rows, [&](const resolve::LineRow& row) {
                    return AddressRange{row.address, row.end}.contains(body.at(from).address);
                });
            }
        }
    }

    // How many of the line's own loops hold the node, or how many of the others.
    [[nodiscard]] std::ptrdiff_t around(NodeIndex node, bool own) const {
        return std::ranges::count_if(by_head_, [&](const auto& entry) {
            const auto& [head, loop] = entry;
            if (loop.is_own != own) return false;
            const std::vector<bool> runs = body_.reachable(std::array{node}, std::array{head});
            return node == head ||
                   std::ranges::any_of(loop.ends, [&](NodeIndex end) { return runs[end]; });
        });
    }

    [[nodiscard]] bool has_own() const {
        return std::ranges::any_of(by_head_, [](const auto& entry) { return entry.second.is_own; });
    }

private:
    struct Loop {
        std::vector<NodeIndex> ends;
        bool is_own = false;
    };

    const Body& body_;
    std::map<NodeIndex, Loop> by_head_;
};

// Where the straight code ends with which the function begins.
LinkAddress end_of_first_block(const Body& body) {
    NodeIndex index = body.entry;
    while (body.at(index).flow == Instruction::Flow::next && body.nodes[index].next)
        index = *body.nodes[index].next;
    return body.at(index).address;
}

// In an OpenMP region, clang gives the code that fetches a shared variable, or copies a private one
// in or out, the line of the variable's first use. Such rows come ahead of the region's first
// statement, or lie outside a loop that the line's own code is in.
void drop_rows_of_captures(const Body& body, const resolve::Place& line,
                           const std::vector<std::size_t>& ranks, std::vector<RowAtNode>& found) {
    const Loops loops(body, line, ranks);
    std::map<NodeIndex, std::ptrdiff_t> depths;
    std::ptrdiff_t deepest = 0;
    for (const RowAtNode& one : found) {
        const std::ptrdiff_t depth = loops.around(one.node, false);
        // An optimiser leaves copies of a line at several depths.
        depths[one.node] = line.is_optimised ? std::min<std::ptrdiff_t>(depth, 1) : depth;
        deepest = std::max(deepest, depths[one.node]);
    }
    std::erase_if(found, [&](const RowAtNode& one) { return depths[one.node] < deepest; });

    const LinkAddress first_branch = end_of_first_block(body);
    while (!line.is_optimised && found.size() > 1 && loops.around(found[1].node, true) == 0 &&
           std::ranges::all_of(line.rows, [&](const resolve::LineRow& row) {
               return row.address >= found[1].row.address || row.end <= first_branch;
           })) {
        found.erase(found.begin());
    }
}

// gfortran may put the end of a shared loop ahead of the body of a loop inside it, and begin only
// one row for the two.
void move_into_inner_loops(const Body& body, const resolve::Place& line,
                           const std::vector<std::size_t>& ranks, std::vector<RowAtNode>& found) {
    const Loops loops(body, line, ranks);
    for (RowAtNode& one : found) {
        for (NodeIndex index = one.node + 1;
             index < body.nodes.size() && body.at(index).address < one.row.end; ++index) {
            if (body.nodes[index].previous ||
                loops.around(index, false) <= loops.around(one.node, false))
                continue;
            one.node = index;
            break;
        }
    }
}

std::vector<RowAtNode> candidates_of(const Body& body, const resolve::Place& line,
                                     const std::vector<std::size_t>& ranks) {
    const bool has_statements = std::ranges::any_of(line.rows, &resolve::LineRow::is_statement);
    std::vector<RowAtNode> found;
    for (const resolve::LineRow& row : line.rows) {
        const std::optional<NodeIndex> node = body.find(row.address);
        if (node && row.is_statement == has_statements) found.push_back({*node, row});
    }
    if (!line.is_optimised && dwarf::is_fortran(line.scope))
        move_into_inner_loops(body, line, ranks, found);
    std::ranges::stable_sort(found, {}, [&](const RowAtNode& one) { return ranks[one.node]; });
    if (is_in_openmp_region(line) && !line.has_statement_frontiers)
        drop_rows_of_captures(body, line, ranks, found);
    // Unoptimised code enters a `while` by a jump to its test, and gives that jump the line too.
    if (found.size() > 1 && !line.is_optimised) {
        const Node& first = body.nodes[found[0].node];
        if (!first.next && first.taken == found[1].node) found.erase(found.begin());
    }
    return found;
}

std::optional<LinkAddress> first_callee(const Body& body, const resolve::LineRow& row) {
    for (const Instruction& instruction : body.instructions_in({row.address, row.end})) {
        if (instruction.flow == Instruction::Flow::call) return instruction.target;
    }
    return std::nullopt;
}

bool is_copy(const Body& body, const resolve::Place& line, const RowAtNode& lead,
             const RowAtNode& other) {
    if (!line.is_optimised || other.row.column != lead.row.column) return false;
    if (!other.row.after_other_statement) return false;
    if (line.has_statement_frontiers) return true;
    // Without the compiler's word for it, a row is also where the line merely resumes. A peeled
    // round may begin differently, since it works on constants, but it makes the same call.
    const std::optional<LinkAddress> callee = first_callee(body, lead.row);
    return body.at(other.node).mnemonic == body.at(lead.node).mnemonic ||
           (callee && callee == first_callee(body, other.row));
}

bool can_leave_avoiding(const Body& body, NodeIndex from, NodeIndex avoided) {
    const std::vector<bool> runs = body.reachable(std::array{from}, std::array{avoided});
    for (NodeIndex index = 0; index < runs.size(); ++index) {
        if (runs[index] && body.at(index).flow == Instruction::Flow::ret) return true;
    }
    return std::ranges::any_of(body.tail_jumps,
                               [&](const TailJump& jump) { return runs[jump.from]; });
}

// Whether some of the line runs again and again while none of its starts does.
bool has_uncounted_rounds(const Body& body, const resolve::Place& line,
                          std::span<const NodeIndex> starts) {
    return std::ranges::any_of(line.rows, [&](const resolve::LineRow& row) {
        const std::optional<NodeIndex> node = body.find(row.address);
        return node && body.reachable(body.successors(*node), starts)[*node];
    });
}

bool is_in_vectorised_loop(const Body& body, NodeIndex start) {
    for (std::optional<NodeIndex> index = start; index; index = body.nodes[*index].next) {
        const Instruction& instruction = body.at(*index);
        if (instruction.role == Instruction::Role::packed) return body.is_in_loop(start);
        if (instruction.flow != Instruction::Flow::next) break;
    }
    return false;
}

// A statement that needs no instructions is marked at the address of whatever follows. If other
// paths join there, the table does not say whether they pass the mark or arrive just after it.
bool is_bare_mark_at_join(const Body& body, const resolve::Place& line, NodeIndex start) {
    const Node& node = body.nodes[start];
    if (!node.previous || node.jumps_in.empty()) return false;
    const std::vector<bool> later = body.reachable(std::array{start});
    return std::ranges::none_of(line.rows, [&](const resolve::LineRow& row) {
        const std::optional<NodeIndex> code =
            row.end > row.address ? body.find(row.address) : std::nullopt;
        return code && later[*code];
    });
}

std::string_view doubt_about(const Body& body, const resolve::Place& line,
                             std::span<const NodeIndex> starts) {
    if (line.is_optimised && std::ranges::any_of(starts, [&](NodeIndex start) {
            return is_in_vectorised_loop(body, start);
        })) {
        return "this line is in a vectorised loop, where one hit stands for several rounds";
    }
    if (has_uncounted_rounds(body, line, starts)) {
        const bool is_own = Loops(body, line, rank_by_flow(body)).has_own();
        if (!is_in_openmp_region(line) && (is_own || !line.is_optimised))
            return "this line holds a loop, which counts once however many rounds it makes";
        if (is_own) {
            return "this line holds a loop, which counts once however many rounds it makes; if "
                   "OpenMP shares it out, once for each share";
        }
        if (line.is_optimised)
            return "the optimiser did not mark this line in each round of its loop, so the count "
                   "may be too low";
    }
    if (!line.is_optimised) return {};
    if (!line.has_statement_frontiers ||
        std::ranges::none_of(line.rows, &resolve::LineRow::is_statement)) {
        return "the optimiser left no mark where this line begins, so this counts the runs of its "
               "instructions, which may have been moved or merged";
    }
    if (std::ranges::any_of(
            starts, [&](NodeIndex start) { return is_bare_mark_at_join(body, line, start); })) {
        return "this line has no instructions of its own, and other paths join where it is marked, "
               "so the count may be too high";
    }
    // The compiler merges like statements of different paths and keeps one's mark, or none.
    const bool runs_on_every_call = starts.size() == 1 &&
                                    !can_leave_avoiding(body, body.entry, starts[0]) &&
                                    !body.is_in_loop(starts[0]);
    if (runs_on_every_call) return {};
    return "optimised code: this counts the compiler's marks of the line, which miss or add runs "
           "where it merged paths or rounds";
}

}  // namespace

LineStarts find_line_starts(const Body& body, const resolve::Place& line) {
    const std::vector<std::size_t> ranks = rank_by_flow(body);
    const std::vector<RowAtNode> candidates = candidates_of(body, line, ranks);
    LineStarts starts;
    if (candidates.empty()) return starts;
    std::vector<NodeIndex>& chosen = starts.nodes;
    const RowAtNode& lead = candidates.front();
    chosen.push_back(lead.node);
    for (const RowAtNode& other : candidates) {
        const bool is_cleanup =
            ranks[other.node] == ranks.size() && ranks[lead.node] < ranks.size();
        if (is_cleanup || std::ranges::count(chosen, other.node) != 0) continue;
        if (is_copy(body, line, lead, other)) chosen.push_back(other.node);
    }
    for (const RowAtNode& other : candidates) {
        if (!body.reachable(std::array{body.entry}, chosen)[other.node]) continue;
        if (line.has_statement_frontiers && other.row.column != lead.row.column) continue;
        // A new way into the line. An earlier start that always leads here would count twice.
        std::erase_if(chosen, [&](NodeIndex earlier) {
            return !line.has_statement_frontiers && ranks[earlier] < ranks[other.node] &&
                   body.reachable(std::array{earlier})[other.node] &&
                   !can_leave_avoiding(body, earlier, other.node);
        });
        chosen.push_back(other.node);
    }
    // A copy with no code of its own that jumps to another copy's mark would count twice.
    const std::vector<NodeIndex> all = chosen;
    std::erase_if(chosen, [&](NodeIndex start) {
        const Node& node = body.nodes[start];
        return !node.next && node.taken && *node.taken != start &&
               std::ranges::count(all, *node.taken) != 0;
    });
    starts.doubt = doubt_about(body, line, chosen);
    return starts;
}

}  // namespace upc::plan
