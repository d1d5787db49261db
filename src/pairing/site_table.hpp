// The plan, in the form in which each record needs it: small, flat, and with nothing to look up.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call_expression.hpp"

namespace upc::pairing {

struct SiteAction {
    model::Action::Kind kind = model::Action::Kind::hit;
    model::RowIndex row = 0;
    std::uint32_t action = 0;
    std::optional<model::JumpCondition> condition;
    model::Frame frame;
    bool has_values = false;  // or the number of a goroutine
    bool cuts_short = false;
    std::optional<model::ReturnPoint> return_point;
    bool is_call = false;
};

struct SiteRules {
    model::SiteIndex index = 0;
    model::SiteIndex original = 0;  // the same for sites that replace each other
    model::LinkAddress address;
    std::uint64_t enabled_ns = UINT64_MAX;  // for the first time
    model::Site::Kind kind = model::Site::Kind::emulated;
    std::size_t field_count = 0;
    model::SiteCost cost;
    std::uint64_t signature_mask = 0;  // the part's
    std::optional<model::FieldIndex> goroutine_field;
    // In the order in which they are carried out.
    std::vector<SiteAction> returns;  // the leaves at a return point
    std::vector<SiteAction> bypasses;
    std::vector<SiteAction> openings;
    std::vector<SiteAction> leaves;
};

struct RowRules {
    std::uint64_t stop_ns = UINT64_MAX;
    std::uint64_t stop_sharing_ns = UINT64_MAX;
    std::uint64_t return_probe_renewed_ns = 0;
    std::uint64_t longest_sound_ns = 0;  // of its long calls that were mostly its own work
    std::uint32_t open_calls = 0;
    bool counts_returns = false;
    bool is_call = false;
    bool is_nested = false;
    bool has_loop = false;
    std::unique_ptr<CallExpression> filter;
    // For each return point that is not shared, since when it has been probed.
    std::map<model::LinkAddress, std::uint64_t> return_points;
    std::unordered_map<std::uint64_t, model::RowIndex> targets;  // of a pointer's row
};

struct TagRules {
    const SiteRules* site = nullptr;  // null for a tag that is not in use
    std::uint32_t generation = 0;
    // Until then, one hit of the site may also make a record in another generation.
    std::uint64_t shared_until_ns = 0;
    // Its generation could not be enabled whole, and an older one went on recording the site.
    bool is_withdrawn = false;
};

struct SiteTable {
    const machine::Machine* machine = nullptr;
    std::vector<SiteRules> sites;
    std::vector<RowRules> rows;
    std::vector<TagRules> tags;
    std::optional<model::CostSampling> cost_sampling;

    // Keeps the rows' counts of open calls.
    Result<> update(const model::Part& part);
    void update_stops(const model::Part& part);
};

}  // namespace upc::pairing
