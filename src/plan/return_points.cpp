// Seeing a call end from outside, in the code that it returns to.
//
// A function's own exits can be expensive. A `ret` is single-stepped, each conditional jump that
// stands in for one fires on the calls that pass it by, and a tail target's exits fire for all its
// other callers. But nine calls in ten are followed within a few instructions by a test and a jump,
// or by another call, which the kernel emulates. A probe there fires once a call, wherever that
// ends.
//
// Before the program runs, that takes knowing every way into the function: so one that is exported,
// pointed at or jumped to keeps its own exits. A return point that other paths lead to is left out
// too, since nothing says how hot they are. ExitLearner makes up for both while the program runs.
#include "return_points.hpp"

#include <algorithm>
#include <iterator>

namespace upc::plan {
namespace {

// Each caller is decoded. Among more than this, nearly always one return point is of no use.
constexpr std::size_t max_return_points = 64;
// Where each is of use by itself. More take longer to decode than a run takes to learn them.
constexpr std::size_t max_direct_calls = 256;
// Defining a site takes longer the more there are. This many add about a tenth of a second.
constexpr std::size_t max_added_sites = 2000;
constexpr std::uint64_t max_padding_bytes = 64;

// Nothing says which paths are hot, so all count alike.
bool are_cheaper(const std::vector<ReturnSites>& points, const Exits& exits, const Route& route) {
    if (route.shares_exits() || !exits.missing.empty()) return true;
    const std::size_t stepped = std::ranges::count_if(
        points, [](const ReturnSites& sites) { return !sites.end.is_cheap(); });
    const std::size_t stepped_exits = std::ranges::count_if(
        exits.found, [](const Exit& exit) { return !exit.candidate.is_cheap(); });
    return stepped == 0 || stepped * exits.found.size() < stepped_exits * points.size();
}

}  // namespace

ReturnPointFinder::ReturnPointFinder(const resolve::Binary& binary, Bodies& bodies,
                                     const Request& request, const RowRequests& requests)
    : binary_(binary),
      bodies_(bodies),
      trusts_exports_(request.exits == ExitPolicy::in_callers && binary.file().is_program()),
      is_possible_(!request.standalone && !binary.file().is_go()),
      knows_all_probes_(request.hosts.known) {
    for (const RowRequest& row_request : requests.rows) {
        for (const resolve::Place& place : row_request.target.places) {
            const bool is_function = place.kind == resolve::Place::Kind::function;
            (is_function ? functions_ : hits_).push_back(place.address);
        }
    }
    std::ranges::sort(functions_);
    std::ranges::sort(hits_);
}

// The search reads the whole file, so it is made once for all that may be asked.
const code::References& ReturnPointFinder::references_to(LinkAddress function) {
    if (references_.empty()) {
        std::vector<LinkAddress> wanted;
        for (const LinkAddress one : functions_) {
            const Result<Route> route = follow_tail_jumps(bodies_, one);
            if (route) std::ranges::copy(route->functions(), std::back_inserter(wanted));
        }
        references_ = binary_.code().references().all_to(wanted);
    }
    // Of one that was not sought, nothing is known.
    return references_.try_emplace(function, code::References{.is_pointed_at = true}).first->second;
}

std::optional<ReturnPoints> ReturnPointFinder::instead_of(
    const Exits& exits, const Route& route, const std::vector<model::Fetch>& fetches) {
    if (!is_possible_ || exits.are_ideal(route)) return std::nullopt;
    // What a later `add` puts into a caller could fire first, and would seem to be in the call.
    // That is the lesser evil only beside a tail target's cost.
    if (!knows_all_probes_ && shared_targets(route).empty()) return std::nullopt;
    const LinkAddress function = route.stages.front().function;
    const code::References& references = references_to(function);
    const std::size_t count = references.calls.size();
    const std::size_t added = count - std::min(count, exits.found.size());
    if (count > max_return_points || added_sites_ + added > max_added_sites ||
        !is_only_called(route)) {
        return std::nullopt;
    }
    ReturnPoints points{.may_have_other_callers = references.is_exported};
    for (const machine::Reference& call : references.calls) {
        std::optional<ReturnSites> sites = at(call.end(), std::span(&function, 1), fetches);
        if (!sites || sites->point.is_shared) return std::nullopt;
        points.found.push_back(*std::move(sites));
    }
    if (points.found.empty() || !are_cheaper(points.found, exits, route)) return std::nullopt;
    added_sites_ += added;
    return points;
}

std::vector<ReturnSites> ReturnPointFinder::of_direct_calls(
    LinkAddress function, const std::vector<model::Fetch>& fetches) {
    const std::vector<machine::Reference>& calls = references_to(function).calls;
    std::vector<ReturnSites> found;
    if (calls.size() > max_direct_calls || added_sites_ + calls.size() > max_added_sites) {
        return found;
    }
    for (const machine::Reference& call : calls) {
        std::optional<ReturnSites> sites = at(call.end(), std::span(&function, 1), fetches);
        if (sites && !sites->point.is_shared) found.push_back(*std::move(sites));
    }
    added_sites_ += found.size();
    return found;
}

std::optional<ReturnSites> ReturnPointFinder::at(LinkAddress return_point,
                                                 std::span<const LinkAddress> functions,
                                                 const std::vector<model::Fetch>& fetches) const {
    // Only the whole function shows what jumps into a .cold piece.
    for (const LinkAddress caller : binary_.code().functions_around({return_point.value - 1})) {
        const Result<std::shared_ptr<const Body>> decoded = bodies_.at(caller);
        const auto call = decoded ? (*decoded)->ending_at(return_point) : std::nullopt;
        if (!call) continue;
        const Body& body = **decoded;
        const std::optional<LinkAddress> callee =
            binary_.code().destination_of(body.at(*call)).address;
        const bool is_direct = callee && std::ranges::count(functions, *callee) != 0;
        return choose_return_sites(body, *call, {fetches, !is_direct, has_hits(body)});
    }
    return std::nullopt;
}

std::set<LinkAddress> ReturnPointFinder::shared_targets(const Route& route) {
    std::set<LinkAddress> shared;
    std::vector<Route::Stage> own = route.stages;
    // A target of a shared target is shared too.
    for (std::size_t index = 1; index < own.size(); ++index) {
        const LinkAddress target = own[index].function;
        if (std::ranges::binary_search(functions_, target)) continue;
        const code::References& references = references_to(target);
        if (references.calls.empty() && !references.is_exported && !references.is_pointed_at &&
            is_jumped_to_only_from(target, own)) {
            continue;
        }
        shared.insert(target);
        own.erase(own.begin() + static_cast<std::ptrdiff_t>(index));
        index = 0;
    }
    return shared;
}

bool ReturnPointFinder::is_only_called(const Route& route) {
    const LinkAddress function = route.stages.front().function;
    const code::References& references = references_to(function);
    if (references.is_pointed_at || (references.is_exported && !trusts_exports_)) return false;
    return is_jumped_to_only_from(function, std::span(route.stages).first(1)) &&
           !is_run_into(function);
}

bool ReturnPointFinder::is_jumped_to_only_from(LinkAddress function,
                                               std::span<const Route::Stage> stages) {
    const auto is_among = [&](const machine::Reference& jump) {
        return std::ranges::any_of(stages, [&](const Route::Stage& stage) {
            return stage.body->ending_at(jump.end()).has_value();
        });
    };
    return std::ranges::all_of(references_to(function).jumps, is_among) &&
           std::ranges::all_of(binary_.code().short_jumps_to(function), is_among);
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

bool ReturnPointFinder::has_hits(const Body& body) const {
    return !hits_.empty() && std::ranges::any_of(body.nodes, [this](const Node& node) {
        return std::ranges::binary_search(hits_, node.instruction.address);
    });
}

}  // namespace upc::plan
