// The rows of --callees, for the functions of one binary.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "call_sites.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::plan {

// A function whose calls are to have rows.
struct Caller {
    LinkAddress address;
    std::string name;
    std::string definition;  // of the probe that named it, or that it lies beneath
    std::uint32_t levels = 1;
    bool is_nested = true;  // as opposed to named
    Neighbours neighbours;
};

class CallRowPlanner {
public:
    // `landmarks` are what a call through a pointer records to place the libraries.
    CallRowPlanner(std::shared_ptr<resolve::Binary> binary, std::shared_ptr<Bodies> bodies,
                   const Request& request, std::vector<model::Fetch> landmarks);

    [[nodiscard]] resolve::Binary& binary() const { return *binary_; }
    [[nodiscard]] Bodies& bodies() const { return *bodies_; }

    // Appends rows to the plan, level by level, and adds their actions to `sites`. It passes over
    // the functions that it has planned before.
    Result<> add(std::vector<Caller> callers, model::Plan& plan, SiteBuilder& sites);

private:
    struct Batch {
        model::Plan& plan;
        SiteBuilder& sites;
        std::deque<Caller> waiting;
        std::map<std::string, model::RowIndex> rows;
    };

    void add_function(const Caller& caller, Batch& batch);
    void add_call(const Caller& caller, const Body& body, const OutgoingCall& call, Batch& batch);
    model::RowIndex row_for(const Caller& caller, const OutgoingCall& call, LinkAddress address,
                            Batch& batch) const;
    [[nodiscard]] std::vector<PlannedAction> starts_of(const Caller& caller,
                                                       const OutgoingCall& call) const;
    std::vector<PlannedAction> ends_of(const Body& body, const OutgoingCall& call,
                                       model::Row& row) const;
    [[nodiscard]] std::vector<PlannedAction> exits_of(const OutgoingCall& call) const;

    std::shared_ptr<resolve::Binary> binary_;
    std::shared_ptr<Bodies> bodies_;
    std::vector<model::Fetch> landmarks_;
    std::map<LinkAddress, std::string> planned_;  // with their names
    bool is_timed_;
    bool can_grow_;
    bool drills_;
    bool has_goroutines_;
};

}  // namespace upc::plan
