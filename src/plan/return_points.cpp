// Seeing a call end from outside, in the code that it returns to.
//
// A function's own exits can be expensive. A `ret` is single-stepped, each conditional jump that
// stands in for one fires on the calls that pass it by, and a tail target's exits fire for all its
// other callers. But nine calls in ten are followed within a few instructions by a test and a jump,
// or by another call, which the kernel emulates. A probe there fires once a call, wherever that
// ends.
//
// It takes knowing every way into the function, so one that is exported, pointed at or jumped to
// keeps its own exits. So does one with a return point that other paths lead to as well: they
// would end a call that an exception had skipped.
#include "return_points.hpp"

#include <algorithm>

namespace upc::plan {
namespace {

// The caller's instructions that count as the call's: a few nanoseconds, as none of them can fault.
constexpr MotionLimit limit_after_call{.max_instructions = 8, .may_pass_arrays = false};
// Each caller is decoded. Among more than this, nearly always one return point is of no use.
constexpr std::size_t max_return_points = 64;
// Defining a site takes longer the more there are. This many add about a tenth of a second.
constexpr std::size_t max_added_sites = 2000;
constexpr std::uint64_t max_padding_bytes = 64;

// The instruction of the body that ends at the address.
const Node* node_ending_at(const Body& body, LinkAddress end) {
    const auto after = std::ranges::lower_bound(
        body.nodes, end, {}, [](const Node& node) { return node.instruction.address; });
    return after != body.nodes.begin() && after[-1].instruction.end() == end ? &after[-1] : nullptr;
}

// Whether a call pays for one emulated hit at most, which cannot be bettered.
bool are_ideal(const Exits& exits, const Route& route) {
    const auto conditional = std::ranges::count_if(
        exits.found, [](const Exit& exit) { return exit.candidate.condition.has_value(); });
    return exits.missing.empty() && !route.shares_exits() && exits.are_cheap() &&
           (conditional == 0 || std::ranges::all_of(exits.found, [&](const Exit& exit) {
                return exit.candidate.instruction.address ==
                       exits.found[0].candidate.instruction.address;
            }));
}

// Nothing says which paths are hot, so all count alike.
bool are_cheaper(const std::vector<CandidateSite>& candidates, const Exits& exits,
                 const Route& route) {
    if (route.shares_exits() || !exits.missing.empty()) return true;
    const auto stepped =
        candidates.size() - std::ranges::count_if(candidates, &CandidateSite::is_cheap);
    const std::size_t stepped_exits = std::ranges::count_if(
        exits.found, [](const Exit& exit) { return !exit.candidate.is_cheap(); });
    return stepped == 0 || stepped * exits.found.size() < stepped_exits * candidates.size();
}

}  // namespace

ReturnPointFinder::ReturnPointFinder(const resolve::Binary& binary, Bodies& bodies,
                                     const Request& request, const RowRequests& requests)
    : binary_(binary),
      bodies_(bodies),
      trusts_exports_(request.exits == ExitPolicy::in_callers && binary.file().is_program()),
      // What a later `add` puts into a caller could fire first, and would seem to be in the call.
      is_possible_(request.hosts.known && !request.standalone && !binary.file().is_go()) {
    for (const RowRequest& row_request : requests.rows) {
        // So could a caller's counted return, and its other hits.
        if (row_request.target.kind == model::Row::Kind::returns) is_possible_ = false;
        for (const resolve::Place& place : row_request.target.places) {
            const bool is_function = place.kind == resolve::Place::Kind::function;
            (is_function ? functions_ : hits_).push_back(place.address);
        }
    }
    std::ranges::sort(hits_);
}

std::optional<ReturnPoints> ReturnPointFinder::instead_of(const Exits& exits, const Route& route,
                                                          const FetchNeeds& needs) {
    if (!is_possible_ || are_ideal(exits, route)) return std::nullopt;
    if (references_.empty()) references_ = binary_.code().references().all_to(functions_);
    const code::References& references = references_[route.stages.front().function];
    const std::size_t count = references.calls.size();
    const std::size_t added = count - std::min(count, exits.found.size());
    if (count > max_return_points || added_sites_ + added > max_added_sites ||
        !is_only_called(route, references)) {
        return std::nullopt;
    }
    ReturnPoints points{.may_have_other_callers = references.is_exported};
    for (const machine::Reference& call : references.calls) {
        if (!add_candidate_after(call.end(), needs, points.candidates)) return std::nullopt;
    }
    if (points.candidates.empty() || !are_cheaper(points.candidates, exits, route))
        return std::nullopt;
    added_sites_ += added;
    return points;
}

bool ReturnPointFinder::is_only_called(const Route& route, const code::References& references) {
    if (references.is_pointed_at || (references.is_exported && !trusts_exports_)) return false;
    const auto& [function, body] = route.stages.front();
    const auto is_own = [&own = *body](const machine::Reference& jump) {
        return node_ending_at(own, jump.end()) != nullptr;
    };
    return std::ranges::all_of(references.jumps, is_own) &&
           std::ranges::all_of(binary_.code().short_jumps_to(function), is_own) &&
           !is_run_into(function);
}

// Hand-written code may have no jump between one function and the next.
bool ReturnPointFinder::is_run_into(LinkAddress function) {
    for (std::uint64_t back = 1; back <= std::min(max_padding_bytes, function.value); ++back) {
        const std::optional<AddressRange> before =
            bodies_.code().extent_at({function.value - back});
        if (!before) continue;
        const Result<std::shared_ptr<const Body>> body = bodies_.at(before->begin);
        return !body || (*body)->find(function) ||
               std::ranges::any_of((*body)->tail_jumps, [&](const TailJump& jump) {
                   return jump.to.address == function;
               });
    }
    return false;
}

bool ReturnPointFinder::add_candidate_after(LinkAddress return_point, const FetchNeeds& needs,
                                            std::vector<CandidateSite>& candidates) {
    // Only the whole function shows what jumps into a .cold piece.
    for (const LinkAddress caller : binary_.code().functions_around({return_point.value - 1})) {
        const Result<std::shared_ptr<const Body>> decoded = bodies_.at(caller);
        const Node* const call = decoded ? node_ending_at(**decoded, return_point) : nullptr;
        if (call == nullptr) continue;
        const Body& body = **decoded;
        if (call->instruction.flow != Instruction::Flow::call || !call->next ||
            body.nodes[*call->next].is_join() || has_hits(body)) {
            return false;
        }
        const std::optional<CandidateSite> candidate =
            move_forward(body, *call->next, needs, limit_after_call);
        if (candidate) candidates.push_back(*candidate);
        return candidate.has_value();
    }
    return false;
}

bool ReturnPointFinder::has_hits(const Body& body) const {
    return !hits_.empty() && std::ranges::any_of(body.nodes, [this](const Node& node) {
        return std::ranges::binary_search(hits_, node.instruction.address);
    });
}

}  // namespace upc::plan
