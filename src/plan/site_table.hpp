#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "motion.hpp"
#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::plan {

using FieldNamer = std::function<std::string(std::size_t fetch)>;

// An action whose fields have no numbers yet.
struct PlannedAction {
    CandidateSite
        candidate;  // its fetches are the action's inputs; its return slot gives the frame
    model::Action action;
    bool on_return = false;  // an r:
    bool has_frame = false;
    bool has_return_address = false;
    bool is_go = false;
    std::optional<std::int32_t> goroutine_id_offset;  // in the goroutine, if it is to be recorded
    std::size_t stage = 0;  // a leave in a tail target comes after that target's own
    std::optional<model::FileOffset> semaphore;
    // Makes the kernel's filter. It is used only if the site has no other action.
    std::function<std::string(const FieldNamer&)> kernel_filter;
    // For a call site.
    std::optional<FrameAccess> caller;
    bool has_callers_return_address = false;
    std::vector<model::Fetch> context;
};

// How much of the kernel's limits for one definition a site takes, with its tag.
struct RecordSize {
    RecordSize(const machine::Machine& machine, const model::Site& site);

    [[nodiscard]] bool fits() const;

    std::size_t fields;
    std::size_t bytes;
    std::size_t characters;
};

// Gathers the placements of one binary into sites, one for each instruction and kind of probe.
class SiteBuilder {
public:
    SiteBuilder(const resolve::Binary& binary, const Code& code) : binary_(binary), code_(code) {}

    void add(PlannedAction placement);
    [[nodiscard]] std::size_t size() const { return placements_.size(); }
    // Fails where a site would pass the kernel's limits.
    Result<std::vector<model::Site>> finish();

private:
    Result<model::Site> make_site(std::vector<PlannedAction>& placements) const;

    const resolve::Binary& binary_;
    const Code& code_;
    std::map<std::pair<LinkAddress, bool>, std::vector<PlannedAction>> placements_;
};

// plan::add_sites(), for those of one binary.
Result<> add_built_sites(model::Plan& plan, std::uint32_t binary, SiteBuilder& builder);

// "parse+4"
std::string label_of(const resolve::Binary& binary, const Code& code, LinkAddress address);

// The functions that hold these addresses: "parse, scan, main and 2 more".
std::string function_names_at(const resolve::Binary& binary,
                              const std::set<LinkAddress>& addresses);

// Removing an event waits for a grace period, and the sites of one event need the same fields. So
// this appends constants to records that are nearly alike, until they are.
void pad_to_common_shapes(std::vector<model::Site>& sites);

}  // namespace upc::plan
